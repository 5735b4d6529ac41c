from pathlib import Path

HERE = Path(__file__).parent
RUNTIME_CONFIG = {"runtime": "tensormap_and_ringbuffer"}
ORCHESTRATION = {"source": str(HERE / "orchestration/store_tokens.cpp")}
KERNELS = [{"func_id": 0, "source": str(HERE / "kernels/aiv/put_row.cpp"), "core_type": "aiv"}]
