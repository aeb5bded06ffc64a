import io

import numpy as np
from PIL import Image


def has_hue(image, rgb):
    """Which pixels have this colour, however it is shaded."""
    brightest = image.max(axis=2).astype(float)
    hues = image / brightest[..., None].clip(1)
    return (np.abs(hues - np.divide(rgb, max(rgb))).max(axis=2) < 0.03) & (brightest > 0.45 * max(rgb))


def pixels_of(page, rgb):
    """The (x, y) on the page of each pixel of the 3D view that has this colour."""
    page.wait_for_selector("body[data-drawn]")
    stage = page.locator("#stage").bounding_box()
    png = page.screenshot(clip=stage, style="#tip, footer { visibility: hidden }")
    matches = has_hue(np.asarray(Image.open(io.BytesIO(png)).convert("RGB")), rgb)
    return np.argwhere(matches)[:, ::-1] + np.array([stage["x"], stage["y"]], float)
