"""Put a stamp on each of the n pages of a statement, save it, and open it again."""

import io
import sys
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site-packages"))
sys.path.insert(0, str(Path(__file__).parent / "pkg"))

from pypdf import PdfReader, PdfWriter


def document(pages: list[str]) -> io.BytesIO:
    """A plain PDF file, standing in for one from disk."""
    kids = " ".join(f"{4 + 2 * i} 0 R" for i in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for i, page in enumerate(pages):
        fonts = "/Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] {fonts} /Contents {5 + 2 * i} 0 R >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    out, table = io.BytesIO(), []
    out.write(b"%PDF-1.4\n")
    for number, body in enumerate(objects, 1):
        table.append(f"{out.tell():010d} 00000 n \n")
        out.write(f"{number} 0 obj\n{body}\nendobj\n".encode())
    size, start = len(objects) + 1, out.tell()
    out.write(f"xref\n0 {size}\n0000000000 65535 f \n{''.join(table)}".encode())
    out.write(f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n".encode())
    return out


def statement(i: int) -> str:
    cells = (
        f"BT /F1 9 Tf {50 + 120 * column} {790 - 16 * row} Td ({text}) Tj ET"
        for row in range(45)
        for column, text in enumerate((f"{i}-{row}", "Card payment", f"{(i * 31 + row * 7) % 900}.50", "EUR"))
    )
    return "\n".join(cells)


def main(n: int) -> None:
    stamp = PdfReader(document(["BT /F1 40 Tf 200 30 Td (APPROVED) Tj ET"])).pages[0]
    writer = PdfWriter()
    for page in PdfReader(document([statement(i) for i in range(n)])).pages:
        page.merge_page(stamp)
        writer.add_page(page)
    saved = io.BytesIO()
    writer.write(saved)
    pages = PdfReader(saved).pages
    print(len(pages), zlib.crc32("".join(pages[-1].extract_text().split()).encode()))


main(int(sys.argv[-1]))
