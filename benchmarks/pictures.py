"""Draws the examples' pictures in docs/images:  ./run python benchmarks/pictures.py [NAME ...]"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

import umat_surrogate as us

ROOT = Path(__file__).parents[1]
WITH_STRAIN = ["strip_footing", "circular_footing", "square_footing", "biaxial", "excavation"]
HEIGHT = 380  # pixels

for name in sys.argv[1:] or [*WITH_STRAIN, "wall_active", "wall_passive"]:
    with tempfile.TemporaryDirectory() as folder:
        us.solve(ROOT / "fem_examples" / f"{name}.toml", out=folder)
        files = ["history.png", "shear_strain.png"][: 1 + (name in WITH_STRAIN)]
        parts = [Image.open(Path(folder) / file).convert("RGB") for file in files]
    height = max(HEIGHT, parts[0].height * 3 // 4)
    parts = [part.resize((part.width * height // part.height, height)) for part in parts]
    page = Image.new("RGB", (sum(part.width for part in parts), height), "white")
    page.paste(parts[0])
    page.paste(parts[-1], (page.width - parts[-1].width, 0))
    page.quantize(128).save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)
