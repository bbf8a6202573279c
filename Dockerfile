FROM python:3.12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++
# hnswlib is built from source, by default for the processor that builds it.
ENV HNSWLIB_NO_NATIVE=1
COPY pyproject.toml README.md /source/
COPY alsobuy /source/alsobuy
RUN python -m venv /opt/alsobuy && /opt/alsobuy/bin/pip install --no-cache-dir "/source[s3]"

FROM python:3.12-slim
COPY --from=build /opt/alsobuy /opt/alsobuy
RUN useradd --uid 1000 --create-home alsobuy && install -d -o alsobuy -m 700 /data
# Kernels are compiled for the machine at the first start, and kept with the state.
ENV PATH=/opt/alsobuy/bin:$PATH NUMBA_CACHE_DIR=/data/kernels
USER alsobuy
VOLUME /data
ENTRYPOINT ["alsobuy"]
CMD ["--help"]
