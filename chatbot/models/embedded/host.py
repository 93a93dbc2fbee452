"""The process that holds the embedded model. It ends when its standard input closes.

llama.cpp keeps Python's lock for the seconds that loading takes, which would freeze the prompt.
"""

import json
import os
import signal
import sys
from typing import Any

import xllamacpp


def parameters(file: str, slots: str, key: str, tokens: int) -> Any:
    p = xllamacpp.CommonParams()
    p.model.path, p.verbosity, p.offline = file, -1, True
    p.hostnames, p.api_keys, p.ui, p.endpoint_slots = ["127.0.0.1"], [key], False, False
    p.cors_origins, p.cors_credentials = "http://127.0.0.1:1", False
    p.n_ctx, p.n_parallel, p.kv_unified = tokens, 2, True
    p.cache_idle_slots, p.cache_ram_mib, p.slot_save_path = False, 0, slots + os.sep
    p.n_cache_reuse = 16  # when old turns are dropped, the later ones need not be read again
    # Small batches notice a cancelled request soon. Mapping the file would hold it twice.
    p.n_batch = p.n_ubatch = 64
    p.load_mode, p.fit_params = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE, False
    p.cache_type_k = xllamacpp.ggml_type.GGML_TYPE_Q8_0
    p.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    cores = os.cpu_count() or 1
    p.cpuparams.n_threads = p.cpuparams_batch.n_threads = max(min(cores, 4), min(cores // 2, 8))
    return p


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    server = xllamacpp.Server(parameters(**json.loads(sys.stdin.readline())))
    print(f"\nlistening {server.listening_address}", flush=True)
    sys.stdin.read()
    os._exit(0)
