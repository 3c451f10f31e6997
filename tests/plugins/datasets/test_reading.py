import csv
import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocontext.datasets import Columns, Dataset, choose_columns, read_table
from autocontext.datasets.delimited import read_delimited
from autocontext.errors import InputError

PAIRS = [("Hi, café; ok", "007"), ("Second", "NA")]
CSV = 'input,expected\n"Hi, café; ok",007\nSecond,NA\n'
OBJECTS = [{"input": text, "expected": answer} for text, answer in PAIRS]


def dataset(kit, name, content, inputs=(), expected=""):
    table = read_table(kit.write(name, content), [*inputs, expected])
    return Dataset.of(table, choose_columns(table, Columns(tuple(inputs), expected or None)))


def pairs(found):
    return [(*case.inputs.values(), case.expected) for case in found.cases]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


FORMS = {
    "plain.csv": CSV,
    "bom.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": 'sep=;\nQuestion;ANSWER\n"Hi, café; ok";007\n;\nSecond;NA;\n',
    "title.csv": "Tickets, March\n\n" + CSV + "\n,\n",
    "title-and-total.csv": "Tickets, March\n" + CSV.replace("expected", "team") + "Total,2",
    "spaces.csv": ' Text , Label \n"Hi, café; ok", 007\n Second ,NA',
    "index.csv": ',id,text,label\n0,a,"Hi, café; ok",007\n1,b,Second,NA\n',
    "joined.csv": CSV.replace("Second", "input,expected\nSecond"),
    "one-known.csv": CSV.replace("expected", "team"),
    "old-output.csv": 'input,output,expected\n"Hi, café; ok",x,007\nSecond,y,NA\n',
    "unicode.txt": "input\texpected\nHi, café; ok\t007\nSecond\tNA\n".encode("utf-16"),
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "lines.json": json.dumps(OBJECTS[0]) + '\n{"Expected": "NA", "INPUT": "Second"}',
    "book.xlsx": saved(
        workbook(About=[["Read me"]], Rows=[["Title"], [], [None, "Text", "Label"], *([None, *p] for p in PAIRS)])
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_files_as_people_save_them(kit, name):
    assert pairs(dataset(kit, name, FORMS[name])) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "input,expected\n", "no usable rows"),
        ("a.txt", "Where is it?\nOh, no\nBye", "line 1: cannot tell whether 'Where is it.' is the column's name"),
        ("a.csv", "first,second\na,b\n", "which column is the input: 'first', 'second'"),
        ("a.csv", "question,context,answer\na,b,c\n", "--input-column"),
        ("a.csv", "text,label,answer\na,b,c\n", "--expected-column"),
        ("a.csv", "text,Text,label\na,b,c\n", "two columns are called 'text'"),
        ("a.csv", "input,expected\na,b\nwell, then,c\n", "line 3: 3 values"),
        ("a.csv", 'input,expected\n"open,b\nc,d\n', "line 2.*quote"),
        ("a.csv", "input,expected\ncafé,b\n".encode("cp1252"), "line 2: the encoding is not UTF-8"),
        ("a.csv", "input,expected\n" + "x" * 1_000_001 + ",b", "1,?000,?00[01]"),
        ("a.jsonl", '{"input": "a"}\n{"input": }', "line 2: not valid JSON"),
        ("a.jsonl", '{"input": "\\ud83d"}', "row 1"),
        ("a.json", "[1]", "expected an object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", json.dumps({"train": OBJECTS, "test": OBJECTS}), "several lists"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "old or password-protected"),
        ("a.xlsx", b"PK\x03\x04 torn", "not a readable"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_names_its_cause(kit, name, content, cause):
    with pytest.raises(InputError, match=cause):
        dataset(kit, name, content)


def test_named_columns_and_rows_left_out(kit):
    found = dataset(
        kit, "a.csv", "Report\nSubject,Body,Team\na,b,x\n,,y\nc,d,\n", ["subject", "body"], "team"
    ).labelled()
    assert pairs(found) == [("a", "b", "x")]
    assert [note.rpartition(" with ")[2] for note in found.notes] == [
        "no input (line 4).",
        "no expected answer (line 5).",
    ]


def test_quotes_in_tsv_may_be_plain_characters(kit):
    assert pairs(dataset(kit, "a.tsv", 'text\tlabel\n"Hi" she said\ta\n')) == [('"Hi" she said', "a")]


def test_two_stray_quotes_in_tsv_swallow_no_rows(kit):
    found = dataset(kit, "a.tsv", 'text\tlabel\n"Hi he said\ta\nplain\tb\nsize 5"\tc\n')
    assert pairs(found) == [('"Hi he said', "a"), ("plain", "b"), ('size 5"', "c")]


def test_json_values_keep_their_spelling(kit):
    content = '{"input": "a\u2028b", "expected": 1.10}\n{"input": 7, "expected": {"n": 1.5, "ok": true}}'
    assert pairs(dataset(kit, "a.jsonl", content)) == [("a\u2028b", "1.10"), ("7", '{"n": 1.5, "ok": true}')]


def test_cells_read_as_they_are_shown(kit):
    book = workbook(Rows=[["input", "expected"], ["a", 7], ["b", 3.0], ["c", datetime(2024, 3, 1)], ["d", 0.25]])
    book["Rows"]["B2"].number_format, book["Rows"]["B5"].number_format = "000", "0%"
    assert [case.expected for case in dataset(kit, "a.xlsx", saved(book)).cases] == ["007", "3", "2024-03-01", "25%"]


def test_one_of_several_sheets_must_be_named(kit):
    path = kit.write("a.xlsx", saved(workbook(A=[["text", "label"], ["a", "x"]], B=[["text", "label"], ["b", "y"]])))
    with pytest.raises(InputError, match="several sheets: A, B"):
        read_table(path)
    assert read_table(path.with_name("a.xlsx#B")).rows == [(2, ["b", "y"])]


def test_a_workbook_that_unpacks_too_far_is_refused(kit, monkeypatch):
    monkeypatch.setattr("autocontext.datasets.workbook.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(kit.folder / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", "0" * 2000)
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(kit.folder / "a.xlsx")


def test_a_second_file_may_name_its_columns_otherwise_or_have_no_answers(kit):
    known = Columns(("message",), "team")
    [case] = Dataset.like(kit.write("a.csv", "Text,Label\na,x\n"), known).cases
    assert (case.inputs, case.expected) == ({"message": "a"}, "x")
    assert pairs(Dataset.like(kit.write("b.csv", "message,sent\na,monday\n"), known)) == [("a", None)]


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("Where is it?", ["Where is it?"]),
        ("No, I paid\r\nHello\r\nWell, yes; a, b\r\n", ["No, I paid", "Hello", "Well, yes; a, b"]),
        ('"Late" again\nHi\nBye\nquestion\nTotal', ['"Late" again', "Hi", "Bye", "question", "Total"]),
        ('"Well, yes"\n"Two\nlines"\nHi', ["Well, yes", "Two\nlines", "Hi"]),
        ("Question, if I may ask one\nHi", ["Question, if I may ask one", "Hi"]),
        ("This week\n\nText\nHi\nBye", ["Hi", "Bye"]),
        ("Week 1\nBy Ada\nDraft\nSecret\nbody;label\nHi;a", ["Hi"]),
        ("Hi,\nBye,\nWell,\n", ["Hi", "Bye", "Well"]),
        (';Hi\n;"Bye; then"\n', ["Hi", "Bye; then"]),
        ("Hi\nBye\nRequest\nWell", ["Hi", "Bye", "Request", "Well"]),
        ("Hi\nHello, question\nOh, no\nIt is 1,200\nBye", ["Hi", "Hello, question", "Oh, no", "It is 1,200", "Bye"]),
        ("text, label\nHi,\nBye,", ["Hi", "Bye"]),
        (",text\n0,Hi\n1,Bye", ["Hi", "Bye"]),
        ("This week\nMessage\nHi", ["Hi"]),
        ("message,team\nHi\nBye\nWell", ["Hi", "Bye", "Well"]),
        ("ticket_id,blurb\n1,Hi\n2,Bye", ["Hi", "Bye"]),
    ],
)
def test_further_inputs_need_no_header(kit, text, inputs):
    cases = Dataset.like(kit.write("a.txt", text), Columns(("message",), "team")).cases
    assert [case.inputs["message"] for case in cases] == inputs


@pytest.mark.parametrize(("text", "named"), [("input\nHi", []), ("March\nQuestion\nHi", []), ("blurb\nHi", ["blurb"])])
def test_a_single_column_is_headed_by_a_usual_name_or_a_given_one(kit, text, named):
    assert pairs(dataset(kit, "a.txt", text, named)) == [("Hi", None)]


@pytest.mark.parametrize("text", ['["message", "Oh, no"]', '"message"\n"Oh, no"', '{"inputs": ["message", "Oh, no"]}'])
def test_every_string_of_a_json_list_is_an_input(kit, text):
    found = Dataset.like(kit.write("a.json", text), Columns(("message",), "team"))
    assert [case.inputs for case in found.cases] == [{"message": "message"}, {"message": "Oh, no"}]


@pytest.mark.parametrize(
    "text",
    ['{"input": ["a", "b"], "label": ["x", 1]}', '{"input": {"0": "a", "7": "b"}, "label": {"7": 1, "0": "x"}}'],
)
def test_json_may_hold_its_columns_as_pandas_writes_them(kit, text):
    assert pairs(dataset(kit, "a.json", text)) == [("a", "x"), ("b", "1")]


@pytest.mark.parametrize("text", ['{"input": {"T-0": "a"}, "label": {"T-0": "x"}}', '{"messages": ["Hi", "Lost"]}'])
def test_what_could_be_one_row_or_columns_is_a_row_only_in_json_lines(kit, text):
    with pytest.raises(InputError, match="one row or holds columns"):
        dataset(kit, "a.json", text)
    assert len(dataset(kit, "a.jsonl", text).cases) == 1


def test_json_columns_of_unequal_length_are_refused(kit):
    with pytest.raises(InputError, match="not all of one length"):
        dataset(kit, "a.json", '{"input": ["a", "b"], "label": ["x"]}')


def test_a_sheet_of_inputs_needs_no_header_but_several_columns_do(kit):
    known = Columns(("message",), "team")
    sheet = kit.write("a.xlsx", saved(workbook(Rows=[["Hi"], ["Bye"]])))
    assert pairs(Dataset.like(sheet, known)) == [("Hi", None), ("Bye", None)]
    beside = kit.write("b.xlsx", saved(workbook(Rows=[[None, "Hi"], [None, "Bye"]])))
    assert pairs(Dataset.like(beside, known)) == [("Hi", None), ("Bye", None)]
    for table in ("Hi,sales\nBye,billing\n", "March\nBy Ada\n\nWords;Desk\nHi;sales\nBye;billing\n"):
        with pytest.raises(InputError, match="cannot tell which column"):
            Dataset.like(kit.write("a.csv", table), known)


CELL = st.text('ab,;|\t"\n é', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELL, CELL).map(list), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_wrote_is_read_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows([("text", "label"), *rows])
    assert [cells for _, cells in read_delimited("a", text.getvalue(), ()).rows] == rows


def test_data_that_only_looks_like_framing_is_kept(kit):
    assert len(read_table(kit.write("a.csv", "label,text\ntotal,3\ntax,1\ntotal,12.50\n")).rows) == 3
    chat = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}
    assert list(read_table(kit.write("a.jsonl", json.dumps(chat))).columns) == ["messages"]


def test_a_half_is_rounded_as_excel_shows_it(kit):
    book = openpyxl.Workbook()
    book.active.append(["input", "expected"])
    book.active.append([2.5, 0.125])
    book.active["A2"].number_format, book.active["B2"].number_format = "0", "0.00"
    book.save("a.xlsx")
    assert list(read_table(kit.folder / "a.xlsx").rows[0][1]) == ["3", "0.13"]


@pytest.mark.parametrize("header", ["Description,Category,Urgent", "text,grade,urgent"])
def test_a_row_of_familiar_words_is_no_header(kit, header):
    rows = ["Door stuck,fault,yes", "Printer on fire,question,no", "Who pays,question,yes", "Lamp,A,no"]
    table = read_table(kit.write("rows.csv", "\n".join([header, *rows])))
    assert (",".join(table.columns), len(table.rows)) == (header, 4)


@pytest.mark.parametrize("header", ["A,B,C,correct", "A,B,C,answer", "option1,option2,option3,answer"])
@pytest.mark.parametrize("placeholders", [0, 1, 4])
def test_options_are_part_of_the_question(kit, header, placeholders):
    table = read_table(kit.write("quiz.csv", f"question,{header}\nLargest?,1,3,2,B\n"))
    columns = choose_columns(table, Columns((), None), table.columns[:placeholders])
    assert pairs(Dataset.of(table, columns)) == [("Largest?", "1", "3", "2", "B")]


def test_an_option_is_not_the_answer_whatever_the_question_is_called(kit):
    assert dataset(kit, "quiz.csv", "asks,A,B,right\nLarger?,1,3,B\n", ["asks"]).columns.expected == "right"


def test_letters_with_no_question_are_no_options(kit):
    with pytest.raises(InputError, match="cannot tell which"):
        dataset(kit, "sums.csv", "a,b,sum\n1,2,3\n")


@pytest.mark.parametrize("header", ["Q,A", "text,label"])
def test_a_title_as_wide_as_the_header_is_passed_over(kit, header):
    assert pairs(dataset(kit, "t.csv", f"Tickets,March\n{header}\nOne,label\nTwo,box\n")) == [
        ("One", "label"),
        ("Two", "box"),
    ]


def test_a_second_file_is_told_the_names_to_use(kit):
    with pytest.raises(InputError, match="as the scenario does: 'input', 'expected'"):
        Dataset.like(kit.write("more.csv", "input,answer,category\nHi,a,b\n"), Columns(("input",), "expected"))
