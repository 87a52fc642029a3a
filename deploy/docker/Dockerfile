# From the project's root: docker build -f deploy/docker/Dockerfile -t allot .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY benches benches
COPY migrations migrations
COPY src src
COPY tests tests
RUN cargo build --profile dist --locked && mkdir /data

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/dist/allot /usr/local/bin/
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
# On this address the server refuses to start without ALLOT_TOKENS or ALLOT_NO_AUTH.
ENV ALLOT_LISTEN=0.0.0.0:7171 ALLOT_LOG_FORMAT=json
EXPOSE 7171
ENTRYPOINT ["allot"]
CMD ["serve"]
