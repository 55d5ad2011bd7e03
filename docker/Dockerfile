# Build from the repository's root: docker build -f docker/Dockerfile -t turnout .
FROM python:3.11-slim AS build
RUN python -m venv /opt/turnout
COPY requirements/base.txt /source/requirements/base.txt
RUN /opt/turnout/bin/pip install --no-cache-dir -r /source/requirements/base.txt
COPY . /source
RUN /opt/turnout/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim
COPY --from=build /opt/turnout /opt/turnout
RUN useradd --uid 10001 --no-create-home --home-dir /data turnout && install -d -o turnout -m 700 /data
ENV PATH=/opt/turnout/bin:$PATH TURNOUT_DATA_DIR=/data HF_HOME=/data/models PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["turnout", "serve", "--host", "0.0.0.0"]
