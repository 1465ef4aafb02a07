# The API and the workers. Sandboxes use a plain Debian image, not this one.
ARG BASE=python:3.15-slim
FROM $BASE

RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/crashlab crashlab
ENV PATH=/opt/crashlab/bin:$PATH CRASHLAB_HOME=/var/lib/crashlab

# Dependencies first, so that a code change does not invalidate their layer.
COPY pyproject.toml constraints.txt /source/
RUN python3 -m venv /opt/crashlab \
    && pip install --no-cache-dir --constraint /source/constraints.txt uv \
    && uv pip install --python /opt/crashlab --no-cache --compile-bytecode \
        --requirements /source/pyproject.toml --constraints /source/constraints.txt
COPY . /source/
RUN pip install --no-cache-dir --no-deps /source

USER crashlab
CMD ["crashlab", "--help"]
