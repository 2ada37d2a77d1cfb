"""Headless Chromium, and a flame graph page as its reader sees it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROW_HEIGHT = 19
PAINTED = "await new Promise(requestAnimationFrame);" * 2


def is_installed() -> bool:
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


@contextmanager
def chromium() -> Iterator[Any]:
    """A driver whose browser can resolve no host name."""
    options: Any = webdriver.ChromeOptions()
    # Chromium's sandbox does not start as root.
    for flag in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument("--no-proxy-server")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with tempfile.TemporaryDirectory(prefix="bpfprof-browser-") as litter:
        service = Service("chromedriver", env={**os.environ, "TMPDIR": litter})
        with webdriver.Chrome(service=service, options=options) as driver:
            driver.set_page_load_timeout(30)
            yield driver


class Page:
    def __init__(
        self, driver: Any, path: Path, size: tuple[int, int] = (1280, 800), scheme: str = "light"
    ) -> None:
        self.driver = driver
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        driver.get(path.as_uri())

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def run_painted(self, script: str, *arguments: object) -> Any:
        """Runs a script once what was asked for is on the screen."""
        return self.run(PAINTED + script, *arguments)

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return list(self.run(script, selector))

    def text(self, selector: str) -> str:
        (only,) = self.texts(selector)
        return only

    def press(self, *keys: str) -> None:
        chain: Any = webdriver.ActionChains
        chain(self.driver).send_keys(*keys).perform()

    def choose(self, menu: str, label: str) -> None:
        position = self.texts(f"{menu} option").index(label) + 1
        self.find(f"{menu} option:nth-child({position})").click()

    def rows(self) -> dict[str, list[str]]:
        """The table, in order: each function's other pieces of text."""
        rows = self.run(
            """return [...document.querySelectorAll("tbody tr")].map((row) =>
                [...row.querySelectorAll(":not(:has(*), :empty)")].map((e) => e.textContent))"""
        )
        return {row[0]: row[1:] for row in rows}

    def _place(self, across: float, depth: int) -> tuple[float, float, float, float]:
        """On the canvas, and then in the window. `across` is from 0 to 1."""
        left, top, width, height, is_inverted = self.run_painted(
            """const box = document.querySelector("canvas").getBoundingClientRect();
            return [box.left, box.top, box.width, box.height, isPressed(byId("invert"))]"""
        )
        from_root = (depth + 0.5) * ROW_HEIGHT
        x, y = across * width, from_root if is_inverted else height - from_root
        return x, y, left + x, top + y

    def _use_mouse(self, across: float, depth: int, *events: str) -> None:
        _, _, x, y = self._place(across, depth)
        for event in events:
            button = {} if event == "mouseMoved" else {"button": "left", "clickCount": 1}
            details = {"type": event, "x": x, "y": y, **button}
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", details)

    def name_at(self, across: float, depth: int) -> str | None:
        """Points at a box."""
        self._use_mouse(across, depth, "mouseMoved")
        return next(iter(self.texts("#detail .name")), None)

    def click_at(self, across: float, depth: int) -> None:
        self._use_mouse(across, depth, "mouseMoved", "mousePressed", "mouseReleased")

    def colour_at(self, across: float, depth: int) -> list[int]:
        """Red, green, blue and opacity. Chromium warns of a canvas that is read, so use a copy."""
        x, y, _, _ = self._place(across, depth)
        script = """const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(document.querySelector("canvas"), -arguments[0], -arguments[1]);
            return [...copy.getImageData(0, 0, 1, 1).data]"""
        return list(self.run(script, int(x), int(y)))

    def complaints(self) -> list[str]:
        """Script errors and breaches of the policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
