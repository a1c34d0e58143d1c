"""Write a PDF report on n branches, with headings, text and a few figures for each."""

import sys
import zlib
from datetime import UTC, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site-packages"))
sys.path.insert(0, str(Path(__file__).parent / "pkg"))

from fpdf import FPDF, TitleStyle


def main(n: int) -> None:
    pdf = FPDF()
    pdf.set_creation_date(datetime(2024, 1, 1, tzinfo=UTC))
    pdf.set_font("Helvetica", size=10)
    pdf.set_section_title_styles(TitleStyle("Helvetica", "B", 16), TitleStyle("Helvetica", "B", 12))
    for i in range(n):
        if i % 4 == 0:
            pdf.add_page()
            pdf.start_section(f"Region {i // 4 + 1}")
        pdf.start_section(f"Branch {i + 1}", level=1)
        text = f"The branch served {i * 37 % 900 + 100} customers this quarter, and its stock was counted twice. "
        pdf.multi_cell(0, 5, text * 2, new_x="LMARGIN", new_y="NEXT")
        for k, month in enumerate(("January", "February", "March")):
            pdf.cell(40, 6, month, border=1)
            pdf.cell(30, 6, f"{(i * 131 + k * 17) % 5000:.2f}", border=1, new_x="LMARGIN", new_y="NEXT")
        pdf.ln(4)
    data = pdf.output()
    print(pdf.pages_count, zlib.crc32(data))


main(int(sys.argv[-1]))
