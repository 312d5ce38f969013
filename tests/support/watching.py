"""Following the output of `gpudiff run --watch`."""

import queue
import re
import threading


class Screen:
    def __init__(self, process):
        self.process, self._lines = process, queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line.decode(errors="replace"))
        self._lines.put(None)

    def until(self, pattern):
        """Returns the output up to a line that matches, from the start of the latest run."""
        text = ""
        while line := self._lines.get(timeout=120):
            text = line if re.match(r"[\d:]{8}", line) else text + line
            if re.search(pattern, line):
                assert "Traceback" not in text, text
                return text
        raise AssertionError(f"the command ended:\n{text}")

    def verdict(self):
        """Returns all that the next run to finish printed."""
        return self.until("Waiting for a save")
