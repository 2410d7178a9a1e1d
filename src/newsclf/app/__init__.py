"""The Gradio app, for `newsclf demo` and for a Space."""

import os
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from newsclf.app.models import open_models, sample_model
from newsclf.app.uploads import MAX_UPLOAD_MB
from newsclf.console import note
from newsclf.errors import NewsclfError, require

LOOPBACK = ("127.0.0.1", "localhost")


def launch(models: list[str], *, host: str = "127.0.0.1", port: int | None = None, in_space: bool = False) -> None:
    """Serve model folders or Hub ids, or else the sample, until interrupted."""
    require("gradio", "app")
    served = open_models(models or [str(sample_model())])
    # Gradio serves any file in its folder, which by default every Gradio app on the machine shares.
    with tempfile.TemporaryDirectory(prefix="newsclf-app-") as uploads:
        os.environ |= {"GRADIO_TEMP_DIR": str(Path(uploads).resolve()), "GRADIO_ANALYTICS_ENABLED": "False"}
        from newsclf.app.page import LOOK, build_page

        page = build_page(served, with_training=host in LOOPBACK and not in_space)
        try:
            _, url, _ = page.launch(
                server_name=host,
                server_port=port,
                max_file_size=f"{MAX_UPLOAD_MB}mb",
                share=False,
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                run_history=False,
                quiet=True,
                prevent_thread_lock=True,
                **LOOK,
            )
        except OSError:
            raise NewsclfError(
                f"Cannot listen on {host}, port {port or '7860 and up'}. Choose another --port or --host."
            ) from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` removes the uploads too
        note(f"Serving {', '.join(served)} at {url} (Ctrl+C stops it).")
        with suppress(KeyboardInterrupt):  # Gradio's own wait would let each open page hold up the exit
            while page.is_running:
                time.sleep(0.2)
        page.close(verbose=False)
