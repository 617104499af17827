# One image for the orchestrator and every role. From the repository's root:
#   docker build -f deploy/Dockerfile -t quidpro .
ARG BASE_IMAGE=python:3.11-slim-bookworm

# Lists the dependencies apart, so that nothing but a change of them installs torch again.
FROM $BASE_IMAGE AS source
COPY . /source
WORKDIR /source
RUN rm -rf wheels && touch README.md \
 && python3 -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < pyproject.toml > /requirements.txt

FROM $BASE_IMAGE
# torch asks for the user's name, which an arbitrary uid does not have.
ENV PATH=/opt/quidpro/bin:$PATH HOME=/tmp USER=quidpro PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /work
# A role is healthy while it holds a connection.
HEALTHCHECK --interval=10s --start-period=60s \
    CMD cat /proc/net/tcp* | awk '$4 == "01" { found = 1 } END { exit !found }'
CMD ["quidpro", "--help"]

# Results are byte-identical only with the same builds of these.
ARG PINS="torch==2.13.0"
# Plain `torch` from PyPI is a CUDA build of several GB.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# If the root has a folder `wheels`, everything is installed from there, with no network.
# COPY wants at least one file, and py.typed is an empty one.
COPY quidpro/py.typed wheel[s]/*.whl /wheels/
COPY --from=source /requirements.txt /
RUN if ls /wheels/*.whl > /dev/null 2>&1; \
    then printf '[global]\nno-index = true\nfind-links = /wheels\n'; \
    else printf '[global]\nextra-index-url = %s\n' "$TORCH_INDEX"; \
    fi > /etc/pip.conf \
 && python3 -m venv /opt/quidpro \
 && pip install $PINS -r /requirements.txt \
 && cd /opt/quidpro/lib/python3*/site-packages \
 && rm -rf torch/include torch/test pandas/tests numpy/*/tests matplotlib/tests \
 && find torch/bin -type f ! -name torch_shm_manager -delete

COPY --from=source /source /source
RUN pip install --no-deps /source
USER 10001:10001
