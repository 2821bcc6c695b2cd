# Every image comes from this file; `make images` builds them all.
#
#   docker build -f docker/Dockerfile --target service --build-arg ROLE=htr -t oakgall/htr .
#
# ROLE is a stage, `services` (all six), `gateway` (which is also the worker) or `trainer`.
# VARIANT=cuda adds torch, whose wheel brings the CUDA libraries; the driver comes from the node.
ARG BASE=python:3.12-slim

FROM ${BASE} AS wheel
COPY . /source
RUN python3 -m venv /builder && /builder/bin/pip wheel --quiet --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM ${BASE} AS installed
ARG ROLE
ARG VARIANT=cpu
COPY --from=wheel /wheel /wheel
COPY docker/install.sh /
RUN sh /install.sh "$ROLE" "$VARIANT" /opt/oakgall /wheel/*.whl

FROM ${BASE} AS runtime
COPY --from=installed /opt/oakgall /opt/oakgall
# A container's own address is what its port mapping or its Service reaches.
ENV PATH=/opt/oakgall/bin:$PATH \
    HOME=/tmp \
    PYTHONDONTWRITEBYTECODE=1 \
    OAKGALL_HOST=0.0.0.0 \
    OAKGALL_DATA=/data \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["oakgall"]

FROM runtime AS service
ARG ROLE
ENV OAKGALL_STAGE=$ROLE
EXPOSE 50051 51051
CMD ["service"]

FROM runtime AS services
EXPOSE 50051-50056 51051-51056
CMD ["services", "enhancement", "binarization", "layout", "htr", "dating", "writer"]

FROM runtime AS trainer
CMD ["worker"]

FROM runtime AS gateway
EXPOSE 8080
CMD ["gateway"]
