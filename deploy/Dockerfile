# From the project's root: docker build --file deploy/Dockerfile --tag drover .

FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package drover

# Tasks run in this image, so derive one that has the programs they need.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates nats-server tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home drover \
    && install --directory --owner drover --mode 0700 /var/lib/drover
COPY --from=build /source/target/release/drover /usr/bin/drover
USER drover
WORKDIR /home/drover
ENV DROVER_STATE_DIR=/var/lib/drover
VOLUME /var/lib/drover
# Keepers outlive their worker, and something must reap them.
ENTRYPOINT ["tini", "--", "drover"]
CMD ["up"]
