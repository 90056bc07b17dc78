# docker build --build-arg VERSION=1.2.3 -t mcp-a2a-bridge .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -tags grpcnotrace -ldflags "-s -w -X main.release=$VERSION" -o /out/bridge ./cmd/bridge \
    && mkdir /empty

# The image has no shell and no runtimes. For a stdio server, copy
# /usr/local/bin/bridge from it into that server's own image.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bridge /usr/local/bin/bridge
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build --chown=65532:65532 /empty /tmp
COPY LICENSE /
USER 65532:65532
# Beyond loopback the bridge starts only with callers, OAuth or --no-auth.
ENV PATH=/usr/local/bin HOME=/data BRIDGE_DATA_DIR=/data/bridge BRIDGE_LISTEN=0.0.0.0:8700
VOLUME /data
EXPOSE 8700
ENTRYPOINT ["bridge"]
CMD ["serve"]
