FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/usr/bin/edge ./cmd/edge \
 && install -Dm644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt \
 && install -d -m1777 /out/tmp \
 && install -d -o 65532 -g 65532 /out/var/lib/edge

FROM scratch
COPY --from=build /out /
USER 65532:65532
ENV PATH=/usr/bin EDGE_STATE_DIR=/var/lib/edge EDGE_LISTEN=:8080
VOLUME /var/lib/edge
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["edge", "ready"]
ENTRYPOINT ["edge"]
CMD ["--help"]
