"""Writes what a reporting agent might deliver into the folder that the first argument names."""

import random
import sys
from pathlib import Path

import docx
import openpyxl
from PIL import Image, ImageDraw
from reportlab.pdfgen.canvas import Canvas

folder = Path(sys.argv[1])
random.seed(20)
sales = {"North": 1200, "South": 870, "East": 1530, "West": 640}

chart = Image.new("RGB", (1000, 560), "white")
pen = ImageDraw.Draw(chart)
for column, (region, amount) in enumerate(sales.items()):
    left = 80 + 220 * column
    pen.rectangle((left, 500 - amount // 4, left + 160, 500), fill="steelblue")
    pen.text((left + 40, 515), region, fill="black", font_size=24)
# Faint noise makes the file as large as a real chart's.
for _ in range(90_000):
    place = (random.randrange(1000), random.randrange(560))
    pen.point(place, tuple(abs(shade - random.randrange(6)) for shade in chart.getpixel(place)))
chart.save(folder / "chart.png")

book = openpyxl.Workbook()
book.active.title = "Sales"
for row in [("Region", "Amount"), *sales.items()]:
    book.active.append(row)
book.save(folder / "sales.xlsx")

letter = docx.Document()
letter.add_paragraph("Dear board, sales have risen.")
letter.save(folder / "letter.docx")

page = Canvas(str(folder / "summary.pdf"))
page.drawString(72, 720, "East leads this quarter.")
page.save()

table = "".join(f"| {region} | {amount} |\n" for region, amount in sales.items())
weeks = "".join(f"## Week {n}\n\n{'Sales held steady. ' * 50}\n\n" for n in range(1, 53))
(folder / "report.md").write_text(
    f"# Quarterly sales\n\n| Region | Amount |\n|---|--:|\n{table}\n{weeks}The total is **4240**.\n"
)
