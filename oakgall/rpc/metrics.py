"""A service's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from oakgall.backends import device_name, gpu_memory_bytes, network_observers

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class ServiceMetrics:
    def __init__(self, stage: str) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.calls = Counter("oakgall_stage_calls", "Calls by outcome.", ["stage", "method", "code"], registry=registry)
        self.seconds = Histogram(
            "oakgall_stage_seconds",
            "Time to answer, with the wait.",
            ["stage", "method"],
            buckets=SECONDS,
            registry=registry,
        )
        self.queued = Gauge(
            "oakgall_stage_queued", "Calls that wait for a thread.", ["stage"], registry=registry
        ).labels(stage)
        self._stage = stage
        self._model = Gauge(
            "oakgall_stage_model_info", "The default model.", ["stage", "engine", "model", "device"], registry=registry
        )
        memory = Gauge("oakgall_stage_gpu_memory_bytes", "GPU memory held; 0 on a CPU.", ["stage"], registry=registry)
        memory.labels(stage).set_function(gpu_memory_bytes)
        batches = Histogram(
            "oakgall_stage_batch_size",
            "Inputs in one run of a network.",
            ["stage"],
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        network_observers[:] = [batches.labels(stage).observe]

    def note_model(self, engine: str, model: str) -> None:
        self._model.labels(self._stage, engine, model, device_name()).set(1)
