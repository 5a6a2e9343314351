ARG GO_IMAGE=golang:1.26-alpine
ARG BASE_IMAGE=alpine:3.22

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -ldflags "-s -w -X main.release=${VERSION}" -o /out/ ./cmd/buffet

FROM ${BASE_IMAGE}
COPY --from=build /out/ /usr/local/libexec/
COPY deploy/image/ /usr/local/bin/
# Under a service's name, buffet is that service. A new volume takes the owner of its mount point.
RUN for name in ingest infer sink; do ln -s buffet /usr/local/libexec/$name; done \
    && for name in buffet ingest infer sink; do ln -s with-secrets /usr/local/bin/$name; done \
    && mkdir /data /secrets && chown 65534:65534 /data /secrets
USER 65534:65534
WORKDIR /data
CMD ["buffet", "--help"]
