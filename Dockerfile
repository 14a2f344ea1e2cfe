# The runtime image needs glibc and libgcc, at the build image's version or later.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY src src
RUN cargo build --release --locked --bin jobwarden && cp "${CARGO_TARGET_DIR:-target}/release/jobwarden" /jobwarden

FROM ${RUNTIME_IMAGE}
COPY --from=build /jobwarden /usr/local/bin/jobwarden
# For the receivers of notices.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/jobwarden"]
CMD ["run"]
