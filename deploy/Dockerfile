# From the repository's root: docker build -f deploy/Dockerfile -t hookfold .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin hookfold

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/hookfold /usr/bin/
COPY --from=nats:2.15-alpine /usr/local/bin/nats-server /usr/lib/hookfold/
# Without nats.url, the log is here. As a volume, it outlives the container.
RUN install -d -o 65532 -g 65532 -m 700 /var/lib/hookfold
VOLUME /var/lib/hookfold
USER 65532:65532
ENV HOOKFOLD_CONFIG=/etc/hookfold/hookfold.toml
EXPOSE 8080 8081
ENTRYPOINT ["hookfold"]
CMD ["serve"]
