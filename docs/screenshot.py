"""Take a picture of a run's HTML report: python docs/screenshot.py RUN report.png"""

import argparse
import shutil
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from steelyard import open_run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("picture")
parser.add_argument("--case", help="open this case")
parser.add_argument("--dark", action="store_true")
parser.add_argument("--width", type=int, default=1366)
parser.add_argument("--height", type=int, default=768)
parser.add_argument("--whole", action="store_true", help="the whole page, and not only its first screen")
parser.add_argument("--scale", type=float, default=1)
args = parser.parse_args()

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(
        viewport={"width": args.width, "height": args.height},
        color_scheme="dark" if args.dark else "light",
        device_scale_factor=args.scale,
    )
    page.goto(f"about:blank#{urlencode({'case': args.case or ''})}")
    page.set_content(open_run(args.run).render("html"))
    page.wait_for_selector("dialog[open]" if args.case else "#grid tbody tr", state="attached")
    page.screenshot(path=args.picture, full_page=args.whole)
