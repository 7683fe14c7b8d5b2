# streamd as an image. docs/how-to/deploy.md says how to run it, and what has been checked.

FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/streamd && /opt/streamd/bin/pip install --no-cache-dir "/source[motion]"

FROM python:3.12-slim
# Without these, captions and the slate can be set in Latin letters only. Add a font for any other script that you need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fontconfig fonts-dejavu-core libfribidi0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home streamd \
    && install --directory --owner streamd --mode 700 /var/lib/streamd
COPY --from=build /opt/streamd /opt/streamd
ENV PATH=/opt/streamd/bin:$PATH STATE_DIRECTORY=/var/lib/streamd
USER 10001
VOLUME /var/lib/streamd
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["streamd"]
# Nothing can reach a container's own loopback. Publish 8081 on the host's loopback only.
CMD ["run", "--host", "0.0.0.0", "--admin-host", "0.0.0.0"]
