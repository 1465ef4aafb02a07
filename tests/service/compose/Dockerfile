# Substitutes for the images that a machine without registry access cannot pull.
ARG BASE
FROM $BASE AS base
# The official Python image uses the same prefix.
COPY python /usr/local
# The host's CA certificates, which its package mirrors require.
COPY certificates.pem /etc/test-certificates.pem
ENV SSL_CERT_FILE=/etc/test-certificates.pem PIP_CERT=/etc/test-certificates.pem UV_NATIVE_TLS=1

FROM base AS servers
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-common \
    && echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf \
    && apt-get install --yes --no-install-recommends postgresql redis-server \
    && install --directory --owner postgres /var/lib/postgresql/data
COPY start-postgres /usr/local/bin/
