# The image in which Docker's sandboxes run Windows builds:
#   docker build --tag crashlab-wine worker/crashlab_worker/runtimes/wine
ARG BASE=debian:bookworm-slim
FROM $BASE

RUN apt-get update \
    && apt-get install --yes --no-install-recommends wine wine64 wine64-preloader \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
