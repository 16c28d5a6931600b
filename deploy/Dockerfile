# From the top of the repository: docker build -f deploy/Dockerfile -t model-monitor:0.1.0 .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=confluent,registry,msk
COPY . /source
RUN python -m venv /opt/monitor \
    && /opt/monitor/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 monitor \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/monitor --no-create-home monitor \
    && install -d -o 10001 -g 10001 /var/lib/monitor
COPY --from=build /opt/monitor /opt/monitor
ENV PATH=/opt/monitor/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/monitor
VOLUME /var/lib/monitor
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/-/healthy'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["monitor"]
CMD ["run", "--config", "/etc/monitor/monitor.yaml", "--listen", "0.0.0.0:9464", "--state-dir", "/var/lib/monitor/state"]
