"""Writes files whose looks matter into the folder that the first argument names."""

import sys
from pathlib import Path

import openpyxl
import pptx
from openpyxl.styles import Font, PatternFill
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

folder = Path(sys.argv[1])

book = openpyxl.Workbook()
for row in [("Region", "Amount"), ("North", 1200), ("South", 870), ("Total", "=B2+B3")]:
    book.active.append(row)
for cell in book.active[1]:
    cell.font, cell.fill = Font(bold=True, color="FFFFFF"), PatternFill("solid", fgColor="1F4E79")
book.save(folder / "sales.xlsx")

deck = pptx.Presentation()
for number in range(1, 26):
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text = f"Week {number}"
    slide.placeholders[1].text = "Sales held steady\nEast leads"
deck.save(folder / "deck.pptx")

page = Canvas(str(folder / "broken.pdf"))
page.setFontSize(28)
for line in range(6):
    page.drawString(72 + 60 * line, 760 - 9 * line, "These lines overlap, and run off the page.")
page.save()

Image.new("RGB", (120, 40), "teal").save(folder / "logo.png")
(folder / "base.css").write_text("body { font-family: sans-serif; background: #fff8e7 }")
(folder / "site.css").write_text(
    '@import "base.css"; h1 { color: rgb(0, 128, 128) } /* </style><b> */'
)
(folder / "index.html").write_text(
    '<link href="./site.css?v=2" rel="stylesheet"><h1>Sales</h1><img src="/logo.png"><img src="gone.png" alt="">'
    "<p>East leads.</p><script>document.body.remove()</script>"
)
