# One image for the orchestrator and every role. From the repository's root:
#   docker build -f deploy/Dockerfile -t quidpro .
ARG BASE_IMAGE=python:3.14-slim
# Results are byte-identical only with the same builds of torch, numpy and numba.
ARG PINS="torch==2.16.0"

# Lists the dependencies apart, so that they are installed again only if the list or torch's pin changes.
FROM $BASE_IMAGE AS requirements
ARG PINS
COPY pyproject.toml /
RUN python3 -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < /pyproject.toml > /requirements.txt \
 && printf '%s\n' $PINS | sed -n '/^torch\b/p' >> /requirements.txt

FROM $BASE_IMAGE AS build
ENV PATH=/opt/quidpro/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Plain `torch` from PyPI is a CUDA build of several GB.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# If the root has a folder `wheels`, everything is installed from there, with no network.
# COPY wants at least one file, and py.typed is an empty one.
COPY quidpro/py.typed wheel[s]/*.whl /wheels/
COPY --from=requirements /requirements.txt /
RUN if ls /wheels/*.whl > /dev/null 2>&1; \
    then printf '[global]\nno-index = true\nfind-links = /wheels\n'; \
    else printf '[global]\nextra-index-url = %s\n' "$TORCH_INDEX"; \
    fi > /etc/pip.conf \
 && python3 -m venv /opt/quidpro \
 && pip install --target /opt/dependencies -r /requirements.txt \
 && echo /opt/dependencies > "$(echo /opt/quidpro/lib/python3*/site-packages)/dependencies.pth" \
 && cd /opt/dependencies \
 && rm -rf torch/include torch/test pandas/tests numpy/*/tests scipy/*/tests matplotlib/tests \
 && find torch/bin -type f ! -name torch_shm_manager -delete

# Only the pins that /opt/dependencies does not meet are installed. The environment's own packages come first.
ARG PINS
RUN pip install $PINS -r /requirements.txt

COPY pyproject.toml /source/
COPY deploy /source/deploy
COPY quidpro /source/quidpro
COPY env_server /source/env_server
COPY agent_node /source/agent_node
COPY orchestrator /source/orchestrator
RUN touch /source/README.md && pip install --no-deps --root /code /source

# Takes what was installed, and leaves the wheels and the sources behind.
FROM $BASE_IMAGE
# torch asks for the user's name, which an arbitrary uid does not have.
ENV PATH=/opt/quidpro/bin:$PATH HOME=/tmp USER=quidpro PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /work
# A role is healthy while it holds a connection.
HEALTHCHECK --interval=10s --start-period=60s \
    CMD cat /proc/net/tcp* | awk '$4 == "01" { found = 1 } END { exit !found }'
CMD ["quidpro", "--help"]
COPY --from=build /opt/dependencies /opt/dependencies
COPY --from=build /opt/quidpro /opt/quidpro
COPY --from=build /code /
# Compiles once what each container would need ten seconds for. Numba reads only a cache that it may write to.
RUN NUMBA_CACHE_DIR=/opt/numba python -B -c \
    "import agent_node.learners.actor_critic, agent_node.networks.gru, env_server.games.coin_rules"
ENV NUMBA_CACHE_DIR=/tmp/numba
ENTRYPOINT ["sh", "-c", "cp -r /opt/numba /tmp; exec \"$@\"", "sh"]
USER 10001:10001
