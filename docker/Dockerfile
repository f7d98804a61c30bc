# From the repository's root: docker build -f docker/Dockerfile --target postgres|fanout .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN make deb

FROM postgres:15-bookworm AS postgres
RUN --mount=from=build,source=/source/target/deb,target=/deb dpkg -i /deb/postgresql-15-ship-sync_*.deb
COPY docker/init.sql /docker-entrypoint-initdb.d/00-ship.sql
CMD ["postgres", "-c", "wal_level=logical", "-c", "max_slot_wal_keep_size=10GB"]

FROM debian:bookworm-slim AS fanout
RUN --mount=from=build,source=/source/target/deb,target=/deb \
  apt-get update && apt-get install -y --no-install-recommends /deb/ship-sync_*.deb && rm -rf /var/lib/apt/lists
USER 65534:65534
ENV SHIP_LISTEN=0.0.0.0:4700
EXPOSE 4700
ENTRYPOINT ["ship"]
CMD ["fanout"]
