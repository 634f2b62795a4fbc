# Two ways to the same image:
#   docker/build                                    from a binary built on this host; it pulls nothing
#   docker build -f docker/Dockerfile -t throng .   from the sources, in the Rust image

FROM scratch AS settings
# /dev/shm is writable even where the root is not, in Docker and in Kubernetes.
ENV PATH=/usr/bin \
    THRONG_REPO=/repo \
    THRONG_STORAGE_DATA=/data \
    THRONG_BUS_INTERFACE=auto \
    THRONG_LINK_LISTEN=0.0.0.0:4747 \
    THRONG_LINK_AUTH=tokens \
    THRONG_CONSOLE_LISTEN=0.0.0.0:4780 \
    THRONG_MONITORING_LISTEN=0.0.0.0:9747 \
    THRONG_HEALTH=/dev/shm/throng-health
USER 65532:65532
EXPOSE 4747/udp 4780
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["throng", "health"]
ENTRYPOINT ["throng"]
CMD ["--help"]

# It comes before any stage with a base image, as the classic builder makes all stages up to its target.
FROM settings AS prebuilt
ADD rootfs.tar /

FROM rust:1.95-bookworm AS compiler
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin throng \
    && docker/rootfs target/release/throng rootfs.tar \
    && mkdir /rootfs \
    && tar -xf rootfs.tar -C /rootfs

FROM settings
COPY --from=compiler /rootfs /
