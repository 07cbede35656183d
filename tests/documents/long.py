"""Writes a Word file of several pages, and a workbook of formulas, into the folder that the first argument names."""

import sys
from pathlib import Path

import docx
import openpyxl
from docx.shared import Cm

folder = Path(sys.argv[1])

document = docx.Document()
page = document.sections[0]
page.page_width, page.page_height = Cm(12), Cm(9)
page.header.paragraphs[0].text = "Acme Limited"
page.footer.paragraphs[0].text = "Internal use only"
words = ("item{}", "well-known{}", "Москва{}", "state-of-the-art{}", "Zoë{}")
document.add_paragraph(" ".join(words[n % 5].format(n) for n in range(120)))
document.save(folder / "long.docx")

book = openpyxl.Workbook()
book.active.append([6, 0, "=A1*7", "=A1/B1", "=A1/24"])
book.active["E1"].number_format = "0%"
book.save(folder / "sums.xlsx")
