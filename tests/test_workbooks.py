"""A workbook comes back as it went in, with predictions beside each table."""

import csv
import datetime
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter
from toy import EXAMPLES, cli, toy_rows

import newsclf
from newsclf.data.reading import read_batches

TEXTS = list(EXAMPLES.values())


def typed_workbook(path):
    """Two tables of texts, the second formatted as an Excel table, and two sheets without any."""
    with xlsxwriter.Workbook(path) as book:
        codes = ("000000", "0.0%", "dd/mm/yyyy")
        padded, share, day = (book.add_format({"num_format": code}) for code in codes)
        bold = book.add_format({"bold": True})
        sheet = book.add_worksheet("North")
        sheet.merge_range("A1:H1", "Stories of the week", bold)
        sheet.write_row("A3", ["ref", "text", "share", "day", "double"], bold)
        for row, text in zip((3, 4, 6, 7), [*TEXTS, " "], strict=True):
            sheet.write_number(row, 0, 38 + row, padded)
            sheet.write_url(row, 1, "https://example.com/", string=text)
            sheet.write_number(row, 2, 0.125, share)
            sheet.write_datetime(row, 3, datetime.date(2024, 1, row), day)
            sheet.write_formula(row, 4, f"=A{row + 1}*2", None, 2 * (38 + row))
            sheet.write_blank(row, 9, None, bold)
        sheet.autofilter("A3:E8")
        sheet.write_comment("B4", "Look again")
        sheet.insert_textbox("L2", "A remark")
        sheet = book.add_worksheet("Totals")
        sheet.write_row("A1", ["label", "count"])
        sheet.write_row("A2", ["Sports", 3])
        sheet.write_formula("B3", "=SUM(North!A4:A8)", None, 172)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Totals!$B$2:$B$3"})
        sheet.insert_chart("D2", chart)
        columns = [{"header": name} for name in ("Text", "who")]
        book.add_worksheet("South").add_table("B2:C4", {"columns": columns, "data": [[TEXTS[2], "a"], [TEXTS[0], "b"]]})
        sheet = book.add_worksheet("Old")
        sheet.write_column("A1", ["text", TEXTS[0]])
        sheet.hide()
    return path


def cells(path, **options):
    return {
        (sheet.title, cell.coordinate): (
            cell.value,
            cell.number_format,
            cell.font.b,
            getattr(cell.hyperlink, "target", 0),
        )
        for sheet in openpyxl.load_workbook(path, **options)
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None or cell.font.b
    }


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows(path):
    return [row for batch in read_batches(path) for row in batch.to_pylist()]


@pytest.fixture
def book(tmp_path):
    return typed_workbook(tmp_path / "book.xlsx")


@pytest.fixture
def model(trained):
    return trained("weighted_svm")


@pytest.mark.parametrize("name", ["book.xlsx", "new.xlsx"])
def test_a_workbook_survives_cell_for_cell(model, book, name):
    before, results, stored = cells(book), cells(book, data_only=True), parts(book)
    done = cli("predict", model, "--input", book, "--output", output := book.with_name(name))
    assert "Reading the sheets 'North', 'South', not 'Totals'." in done.stderr
    assert before.items() <= cells(output).items() and results.items() <= cells(output, data_only=True).items()
    added = {place: cell[0] for place, cell in cells(output).items() if place not in before}
    assert {place: value for place, value in added.items() if isinstance(value, str)} == {
        **{("North", "F3"): "predicted_label", ("North", "G3"): "predicted_score", ("North", "H3"): "novelty"},
        **{("North", "F4"): "Business", ("North", "F5"): "Science", ("North", "F7"): "Sports"},
        **{("South", "D2"): "predicted_label", ("South", "E2"): "predicted_score", ("South", "F2"): "novelty"},
        **{("South", "D3"): "Sports", ("South", "D4"): "Business"},
    }
    assert sum(isinstance(value, float) for value in added.values()) == 10
    after = parts(output)
    assert stored.keys() == after.keys()
    assert all(after[name] == content for name, content in stored.items() if re.search("draw|chart|comment", name))
    assert rows(output)[0]["double"] == "82"


def test_filters_and_tables_take_in_the_new_columns(model, book):
    for _ in range(2):
        newsclf.predict(model, input=book, output=book)
    result = openpyxl.load_workbook(book)
    table, header = result["South"].tables["Table1"], [cell.value for cell in result["South"][2][1:]]
    added = ["predicted_label", "predicted_score", "novelty"]
    assert header[2:] == [*(f"previous_{name}" for name in added), *added]
    assert (table.ref, table.autoFilter.ref, table.column_names) == ("B2:I4", "B2:I4", header)
    assert result["North"].auto_filter.ref == "A3:K8"


def test_other_formats_get_cells_as_shown(model, book, tmp_path):
    summary = newsclf.predict(model, input=book, output=tmp_path / "out.csv")
    written = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert written[1][:7] == ["000041", TEXTS[0], "12.5%", "2024-01-03", "82", "", "Business"]
    assert [row[6] for row in written[1:]] == ["Business", "Science", "Sports", "", "Sports", "Business"]
    assert (summary.rows, summary.blank, summary.counts) == (6, 1, {"Business": 2, "Science": 1, "Sports": 2})


def test_training_reads_every_sheet_with_both_columns(tmp_path):
    data = toy_rows(90)
    sheets = {
        "Inbox": [["Remark"], *([text] for text, _ in toy_rows(200, seed=1))],
        "May": [["Remark", "Desk"], *data[:60]],
        "June": [["June"], [], ["desk", "remark"], *(row[::-1] for row in data[60:])],
        "Sums": [["Desk", "Count"], ["Sports", 30], ["All", 90]],
    }
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(table):
                sheet.write_row(index, 0, row)
    run = newsclf.train(tmp_path / "book.xlsx", preset="fast", label="Desk", out=tmp_path / "model")
    assert run.load().labels == list(EXAMPLES)
    assert [(row["Remark"], row["Desk"]) for row in rows(tmp_path / "book.xlsx") if row["Desk"]] == data


def test_tags_with_a_prefix_and_cells_without_a_place(model, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "plain.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", *TEXTS])
    with zipfile.ZipFile(tmp_path / "odd.xlsx", "w") as archive:
        for name, content in parts(tmp_path / "plain.xlsx").items():
            if name.endswith("sheet1.xml"):
                content = re.sub(rb' r="\w+"', b"", re.sub(rb"<(/?)(?=\w)", rb"<\1x:", content))
                content = content.replace(b"xmlns=", b"xmlns:x=")
            archive.writestr(name, content)
    newsclf.predict(model, input=tmp_path / "odd.xlsx", output=tmp_path / "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:]] == list(EXAMPLES)


def test_macros_are_kept_under_their_own_extension(model, tmp_path):
    (tmp_path / "vba.bin").write_bytes(b"macros")
    with xlsxwriter.Workbook(tmp_path / "in.xlsm") as book:
        book.add_worksheet().write_column("A1", ["text", *TEXTS])
        book.add_vba_project(str(tmp_path / "vba.bin"))
    arguments = ["predict", model, "--input", tmp_path / "in.xlsm", "--output"]
    assert "in .xlsm" in cli(*arguments, tmp_path / "out.xlsx").stderr
    assert cli(*arguments, tmp_path / "out.xlsm").returncode == 0
    assert parts(tmp_path / "out.xlsm")["xl/vbaProject.bin"] == b"macros"


def test_an_opendocument_workbook_keeps_its_sheets_and_values(model, tmp_path):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    number = '<table:table-cell office:value-type="float" office:value="2.5"/>'
    day = '<table:table-cell office:value-type="date" office:date-value="2024-01-05"/>'
    sheets = {"News": row(text("text"), text("n")) + row(text(TEXTS[2]), number), "Notes": row(text("=1"), day)}
    with zipfile.ZipFile(tmp_path / "in.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        tables = "".join(f'<table:table table:name="{name}">{body}</table:table>' for name, body in sheets.items())
        archive.writestr("content.xml", f"<office:document-content>{tables}</office:document-content>")
    newsclf.predict(model, input=tmp_path / "in.ods", output=tmp_path / "out.xlsx")
    result = openpyxl.load_workbook(tmp_path / "out.xlsx", data_only=True)
    assert list(result["News"].values)[1][:3] == (TEXTS[2], 2.5, "Sports")
    assert list(result["Notes"].values) == [("=1", datetime.datetime(2024, 1, 5))]


def test_numbers_as_shown(tmp_path):
    cases = [
        (41, "000000", "000041"),
        (0.125, "0.0%", "12.5%"),
        (0.125, "0%", "13%"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, "#,##0.00_);[Red]\\(#,##0.00\\)", "(1,234.50)"),
        (1234567, "#,##0.00\\ [$€-407]", "1,234,567.00 €"),
        (5551234, "000\\-0000", "555-1234"),
        (1234.5, "0.00E+00", "1234.5"),
        (1234567890123456, "", "1234567890123456"),
        (5, ";;;", "5"),
        (0.1 + 0.2, "", "0.3"),
    ]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["text", "number"])
        for row, (number, code, _) in enumerate(cases, 2):
            sheet.write(row, 1, TEXTS[0])
            sheet.write(row, 2, number, book.add_format({"num_format": code}))
    assert [row["number"] for row in rows(tmp_path / "book.xlsx")] == [shown for _, _, shown in cases]


def test_a_formula_without_a_result_is_not_written_over(model, tmp_path):
    book = openpyxl.Workbook()
    for row in (["text"], [TEXTS[0], "=LEN(A2)"], [TEXTS[2]]):
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    newsclf.predict(model, input=path, output=path)
    assert list(openpyxl.load_workbook(path).active.values)[1][:3] == (TEXTS[0], "=LEN(A2)", "Business")


def test_a_zip_of_several_workbooks_gives_one_new_sheet(model, book, tmp_path):
    with zipfile.ZipFile(tmp_path / "books.zip", "w") as archive:
        for name in ("1.xlsx", "2.xlsx"):
            archive.write(book, name)
    newsclf.predict(model, input=tmp_path / "books.zip", output=tmp_path / "out.xlsx")
    assert [row["ref"] for row in rows(tmp_path / "out.xlsx")].count("000041") == 2
