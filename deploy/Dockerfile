# The Contrail server. This file is untested: it has never been built by a Docker engine.
# From the repository's root: docker build -f deploy/Dockerfile -t contrail .

FROM python:3.12-slim AS package
WORKDIR /build
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY src/ src/
COPY web/ web/
# This builds the web app too, with a Node that comes as a wheel.
RUN python -m venv /opt/contrail && /opt/contrail/bin/pip install --no-cache-dir '.[server,mcp,postgres]'

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home contrail && install -d -o contrail /data
COPY --from=package /opt/contrail /opt/contrail
ENV PATH=/opt/contrail/bin:$PATH CONTRAIL_STORE=sqlite:////data/contrail.db
USER 10001
VOLUME /data
EXPOSE 5000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/healthz')"]
ENTRYPOINT ["contrail"]
CMD ["serve", "--host", "0.0.0.0"]
