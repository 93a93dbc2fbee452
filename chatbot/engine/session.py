"""An open thread with its run, which loads while the user types."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from chatbot.background import in_thread, start_collecting
from chatbot.engine.open_thread import OpenThread

if TYPE_CHECKING:
    from chatbot.engine.run import Run


class Session(OpenThread):
    _loading: asyncio.Task[Run] | None = None
    _run: Run | None = None

    async def run(self) -> Run:
        """The loaded graph. Ctrl-C stops the waiting, not the loading."""
        if self._loading is None:
            self._loading = asyncio.create_task(self._load())
        return await asyncio.shield(self._loading)

    async def apply_settings(self) -> None:
        """After a change of model, system prompt or options."""
        self.remember_settings(sending=False)
        await self.unload()

    async def close(self) -> None:
        await self.unload()
        self.release()

    async def _load(self) -> Run:
        module = await in_thread(import_module, "chatbot.engine.run")
        run: Run = await in_thread(module.Run, self, self._run)
        self._run = run
        await run.open()
        if self.model_is_ready and self.stage.uses_model:
            run.model.backend.preload().add_done_callback(lambda _: start_collecting())
        else:
            start_collecting()
        return run

    async def unload(self) -> None:
        """Before a change of thread or model. The next turn loads the graph again."""
        loading, self._loading = self._loading, None
        if loading:
            loading.cancel()
            await asyncio.gather(loading, return_exceptions=True)
            if self._run:
                await self._run.close()
