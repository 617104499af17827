# One image for the orchestrator and every role. From the repository's root:
#   docker build -f deploy/Dockerfile -t quidpro .
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM $BASE_IMAGE AS build
# Results are byte-identical only with the same builds of these.
ARG PINS="torch==2.13.0 numpy"
# Plain `torch` from PyPI is a CUDA build of several GB.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# If the root has a folder `wheels`, everything is installed from there, with no network.
COPY pyproject.toml wheel[s]/*.whl /wheels/
RUN if ls /wheels/*.whl > /dev/null 2>&1; \
    then printf '[global]\nno-index = true\nfind-links = /wheels\n'; \
    else printf '[global]\nextra-index-url = %s\n' "$TORCH_INDEX"; \
    fi > /etc/pip.conf \
 && python3 -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < /wheels/pyproject.toml > /requirements.txt \
 && python3 -m venv /opt/quidpro \
 && /opt/quidpro/bin/pip install $PINS -r /requirements.txt \
 && cd /opt/quidpro/lib/python3*/site-packages \
 && rm -rf torch/include torch/test pandas/tests numpy/*/tests matplotlib/tests \
 && find torch/bin -type f ! -name torch_shm_manager -delete
COPY pyproject.toml ./
COPY deploy deploy
COPY quidpro quidpro
COPY env_server env_server
COPY agent_node agent_node
COPY orchestrator orchestrator
# Apart from its dependencies, so that a change of the code rebuilds only a small layer.
RUN touch README.md && /opt/quidpro/bin/pip install --no-deps --ignore-installed --root /own .

FROM $BASE_IMAGE
COPY --from=build /opt/quidpro /opt/quidpro
COPY --from=build /own /
# torch asks for the user's name, which an arbitrary uid does not have.
ENV PATH=/opt/quidpro/bin:$PATH HOME=/tmp USER=quidpro PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /work
# A role is healthy while it holds a connection, and so is an orchestrator.
HEALTHCHECK --interval=10s --start-period=60s \
    CMD cat /proc/net/tcp* | awk '$4 == "01" { found = 1 } END { exit !found }'
CMD ["quidpro", "--help"]
