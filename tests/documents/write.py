"""Writes a document with each library that skills commonly use, into the folder that is given.

`expected.json` lists what the text of each must and must not have.
"""

import datetime
import io
import sys
from pathlib import Path

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

AUTHOR = "Metadata Author"


def picture() -> io.BytesIO:
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "teal").save(file, "PNG")
    file.seek(0)
    return file


def write_word(path: Path) -> None:
    document = docx.Document()
    document.core_properties.author = AUTHOR
    document.add_heading("Quarterly report", 1)
    paragraph = document.add_paragraph("Revenue gr")
    paragraph.add_run("ew by 12%").bold = True
    paragraph.add_run(" in R&D <north>.")
    document.add_comment(paragraph.runs, "Check this figure", author=AUTHOR)
    document.add_paragraph("Name:\tZoë Ångström, Москва, 東京", style="List Bullet")
    tracked = document.add_paragraph("The plan is ")
    for xml in [
        "<w:del {}><w:r><w:delText>rejected</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>approved</w:t></w:r></w:ins>",
        '<w:r {}><w:fldChar w:fldCharType="begin"/><w:instrText>NUMPAGES</w:instrText></w:r>',
        '<w:r {}><w:fldChar w:fldCharType="end"/></w:r>',
        '<w:hyperlink {} w:anchor="top"><w:r><w:t>, see above</w:t></w:r></w:hyperlink>',
    ]:
        tracked._p.append(parse_xml(xml.format(nsdecls("w"))))
    table = document.add_table(0, 2)
    for row in [("Region", "Sales"), ("North", "1,200")]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.add_picture(picture())
    document.sections[0].header.paragraphs[0].text = "Internal use only"
    document.sections[0].footer.paragraphs[0].text = "Acme Limited"
    document.save(str(path))


def write_excel(path: Path) -> None:
    workbook = openpyxl.Workbook()
    workbook.properties.creator = AUTHOR
    sheet = workbook.active
    sheet.title = "Sales"
    sheet.append(["Item", "Price", "Share", "Sold", "Paid"])
    sheet.append(["Tea & cake", 1234.5, 0.25, datetime.date(2024, 3, 15), True])
    sheet.append(["Кофе", 3, "#DIV/0!", datetime.datetime(2024, 3, 16, 9, 30), False])
    sheet["B2"].number_format = '"$"#,##0.00'
    sheet["C2"].number_format = "0%"
    sheet["A2"].comment = Comment("Best seller", AUTHOR)
    sheet.oddHeader.center.text = "Printed for the board"
    chart = BarChart()
    chart.title = "Price by item"
    chart.add_data(Reference(sheet, min_col=2, min_row=1, max_row=3), titles_from_data=True)
    sheet.add_chart(chart, "G2")
    hidden = workbook.create_sheet("Assumptions")
    hidden.sheet_state = "hidden"
    hidden["XFD1048576"] = "The far corner"
    workbook.save(path)


def write_powerpoint(path: Path) -> None:
    deck = pptx.Presentation()
    deck.core_properties.author = AUTHOR
    box = (Inches(1), Inches(2), Inches(4), Inches(2))
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Results"
    table = slide.shapes.add_table(1, 2, *box).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Churn", "4%"
    data = CategoryChartData()
    data.categories = ["Spring", "Autumn"]
    data.add_series("Visitors", [120, 340])
    chart = slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *box, data).chart
    chart.chart_title.text_frame.text = "Visitors by season"
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text = "Welcome"
    slide.placeholders[1].text = "Goals & risks\nNächste Schritte"
    slide.shapes.add_group_shape().shapes.add_textbox(*box).text = "Inside a group"
    slide.shapes.add_picture(picture(), 0, 0)
    slide.notes_slide.notes_text_frame.text = "Pause for questions"
    # The slide that was made last is shown first.
    order = deck.slides._sldIdLst
    order.insert(0, order[1])
    deck.save(str(path))


def decorate(canvas: Canvas, _: platypus.SimpleDocTemplate) -> None:
    canvas.beginForm("stamp")
    canvas.drawString(72, 40, "Stamped in a form")
    canvas.endForm()
    canvas.doForm("stamp")
    canvas.textAnnotation("A sticky note", Rect=(0, 0, 20, 20))
    canvas.acroForm.textfield(name="signer", value="Filled in by Ada", x=300, y=40)


def write_pdf(path: Path) -> None:
    pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))
    pdfmetrics.registerFont(UnicodeCIDFont("HeiseiMin-W3"))
    styles = getSampleStyleSheet()
    lines = [
        "Payment is <b>due</b> with<i>in</i> 30 days (net) – café, €5.",
        '<font name="Vera">Embedded Łód and œuvre</font>',
        '<font name="HeiseiMin-W3">東京の請求書</font>',
        "Greek αβγ by substitution",
    ]
    story = [
        platypus.Paragraph("Invoice 2041", styles["Title"]),
        *(platypus.Paragraph(line, styles["Normal"]) for line in lines),
        platypus.Table([["Widget", "2", "19.99"], ["Gadget", "1", "5.00"]]),
        platypus.Image(picture()),
        platypus.PageBreak(),
        platypus.Paragraph("Terms and conditions", styles["Normal"]),
    ]
    platypus.SimpleDocTemplate(str(path), author=AUTHOR).build(story, onFirstPage=decorate)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_word(folder / "report.docx")
    write_excel(folder / "sales.xlsx")
    write_powerpoint(folder / "deck.pptx")
    write_pdf(folder / "invoice.pdf")
