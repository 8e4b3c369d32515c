# The default target runs the API, or a worker on a CPU. The `gpu` target adds flash-attn.

FROM nvidia/cuda:13.0.1-devel-ubuntu24.04 AS gpu-build
RUN apt-get update && apt-get install -y --no-install-recommends python3-dev python3-venv
RUN python3 -m venv /opt/solq
ENV PATH=/opt/solq/bin:$PATH
COPY constraints.txt /tmp/
# flash-attn compiles against the installed torch. Each job takes several GB of memory.
ARG MAX_JOBS=4
RUN pip install --no-cache-dir -c /tmp/constraints.txt torch ninja packaging psutil setuptools wheel \
    && pip install --no-cache-dir --no-build-isolation 'flash-attn>=2.8,<3'
COPY . /source
RUN pip install --no-cache-dir -c /tmp/constraints.txt '/source[flash]'

FROM nvidia/cuda:13.0.1-base-ubuntu24.04 AS gpu
RUN apt-get update && apt-get install -y --no-install-recommends python3 libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home solq \
    && install -d -o solq /data /models
COPY --from=gpu-build /opt/solq /opt/solq
ENV PATH=/opt/solq/bin:$PATH SOLQ_DATA_DIR=/data HF_HOME=/models
USER solq
ENTRYPOINT ["solq"]
CMD ["worker"]

FROM python:3.11-bookworm AS cpu-build
RUN python -m venv /opt/solq
ENV PATH=/opt/solq/bin:$PATH
COPY constraints.txt /tmp/
# Name an index of CPU-only builds here to leave out several GB of CUDA libraries.
ARG TORCH_INDEX=
RUN pip install --no-cache-dir -c /tmp/constraints.txt ${TORCH_INDEX:+--extra-index-url $TORCH_INDEX} torch
COPY . /source
RUN pip install --no-cache-dir -c /tmp/constraints.txt /source

FROM python:3.11-slim-bookworm AS cpu
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home solq \
    && install -d -o solq /data /models
COPY --from=cpu-build /opt/solq /opt/solq
ENV PATH=/opt/solq/bin:$PATH SOLQ_DATA_DIR=/data HF_HOME=/models
USER solq
EXPOSE 8750
ENTRYPOINT ["solq"]
CMD ["serve", "--host", "0.0.0.0"]
