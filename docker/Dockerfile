# The API and the workers share this image, so they agree on every cache key. Build it from the repository's root:
#
#   docker build -f docker/Dockerfile -t lanewise .
#
# BASE is any Debian 12. Behind a private CA or a package mirror, pass --secret id=ca,src=BUNDLE and
# --build-arg PIP_CERT=/run/secrets/ca, or --build-arg PIP_INDEX_URL=URL and --build-arg DEBIAN_MIRROR=URL.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3 socat \
    && rm -rf /var/lib/apt/lists/*

FROM system AS ocloc
ARG DEBIAN_MIRROR
COPY docker/unpack-ocloc /
# ocloc is for x86-64. Elsewhere, the Intel back end gives source and no binaries.
RUN mkdir /opt/ocloc && if [ "$(dpkg --print-architecture)" = amd64 ]; then /unpack-ocloc /opt/ocloc; fi

FROM system AS build
ARG PIP_CERT
ARG PIP_INDEX_URL
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY lanewise lanewise
COPY service service
COPY backends backends
RUN --mount=type=secret,id=ca \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv \
    && python3 -m venv /opt/lanewise \
    && /opt/lanewise/bin/pip install --no-cache-dir -c constraints.txt ".[cross,cuda,intel,mlir,cluster]"

FROM system
COPY --from=ocloc /opt/ocloc /opt/ocloc
COPY --from=build /opt/lanewise /opt/lanewise
RUN useradd --uid 10001 --create-home lanewise && install -d -o lanewise /data
USER 10001
ENV PATH=/opt/lanewise/bin:/opt/ocloc:/usr/local/bin:/usr/bin:/bin LANEWISE_DATA_DIR=/data LANEWISE_HOST=0.0.0.0
EXPOSE 8000
ENTRYPOINT ["lanewise"]
CMD ["serve"]
