"""Small files that look like one shape and are another, or could be either."""

import io
import json
import zipfile

import openpyxl
import pytest
from reader_views import class_ids, offered, paths, read_saved

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.labels import read_label_map
from hiergen.compiler.matching import Matcher
from hiergen.compiler.pipeline import plan_source
from hiergen.compiler.readers import read_list


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def chains(ontology):
    """As `paths`, by id."""
    ontology.names = {}
    return paths(ontology)


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("1 11 111 112 2 21 211", "1>11>111 1>11>112 2>21>211"),
        ("1 1.1 1.1.1 1.2 2 2.1", "1>1.1>1.1.1 1>1.2 2>2.1"),
        ("11 111 31-33 311 3111 321 339", "11>111 31-33>311>3111 31-33>321 31-33>339"),
        ("A 01 01.1 01.11 02 02.1 B 05 05.1", "A>01>01.1>01.11 A>02>02.1 B>05>05.1"),
        ("A A01 A01A A10 A10X A10XX", "A>A01>A01A A>A10>A10X>A10XX"),
        (
            "A00-A09 A00 A00.1 A01 A01.0 A15-A19 A15",
            "A00-A09>A00>A00.1 A00-A09>A01>A01.0 A15-A19>A15",
        ),
        (
            "11-0000 11-1000 11-1010 11-1011 13-0000 13-1000",
            "11-0000>11-1000>11-1010>11-1011 13-0000>13-1000",
        ),
        (
            "30000000-9 30100000-0 31000000-6 31100000-7",
            "30000000-9>30100000-0 31000000-6>31100000-7",
        ),
        (
            "00-XX 00Axx 00A05 00-01 01-XX 01Axx",
            "00-XX>00Axx>00A05 00-XX>00-01 01-XX>01Axx",
        ),
        (
            "1 " + " ".join(f"1.{n}" for n in range(1, 12)) + " 2 2.1",
            " ".join(f"1>1.{n}" for n in range(1, 12)) + " 2>2.1",
        ),
    ],
)
@pytest.mark.parametrize("header", ["Sector Code,Sector Title\n", ""])
def test_a_codes_parent_is_its_prefix(tmp_path, header, codes, expected):
    # As in real lists, the last title repeats its parent's.
    titles = [
        f"Trade {letter}" for letter in "abcdefghijklmnop"[: len(codes.split()) - 1]
    ]
    rows = zip(codes.split(), [*titles, titles[-1]], strict=True)
    ontology = read_saved(
        tmp_path, "a.csv", header + "\n".join(map(",".join, rows)) + "\n"
    )
    assert ontology.names[codes.split()[0]] == "Trade a"
    assert chains(ontology) == expected.split()


def test_running_numbers_are_no_codes(tmp_path):
    text = "id,name\n" + "".join(f"{n},class {n}x\n" for n in range(1, 130) if n % 7)
    assert not any(read_saved(tmp_path, "a.csv", text).parents.values())


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.txt",
            "A01 Body / A01.1 Arm / A01.2 Leg / A02 Bone / A02.1 Rib",
            "Body>Arm Body>Leg Bone>Rib",
        ),
        (
            "a.bin",
            "Body;A01 / Arm;A01.111 / Bone;A02 / Arm;A02.165",
            "Body>Arm Bone>Arm",
        ),
        (
            "a.csv",
            "Major,Minor,Title / 10,,Farm / ,A1,Crop / ,A2,Herd / 20,,Mine / ,B1,Coal",
            "Farm>Crop Farm>Herd Mine>Coal",
        ),
        (
            "a.md",
            (
                "| id | topic | / |--|--| / | 1 | /Art | / | 2 | /Art/Ink | / | 3 |"
                " /Art/Oil |"
            ),
            "Art>Ink Art>Oil",
        ),
        (
            "a.tsv",
            (
                "6digit\t4digit\t2digit / 010111\t0101\t01 / 010119\t0101\t01 /"
                " 010210\t0102\t01 / 020110\t0201\t02 / 030110\t0301\t03"
            ),
            (
                "01>0101>010111 01>0101>010119 01>0102>010210 02>0201>020110"
                " 03>0301>030110"
            ),
        ),
        (
            "a.csv",
            (
                "Section,Division,Group,Activity / A,,,Farm / A,01,,Crop /"
                " A,01,01.1,Rice / A,01,01.2,Oats / A,02,,Wood / B,,,Mine"
            ),
            "Farm>Crop>Rice Farm>Crop>Oats Farm>Wood Mine",
        ),
        (
            "a.csv",
            "uri,L1,L2,name / u1,m1,,art / u2,,m2,ink / u3,,m3,oil / u4,m4,,law",
            "art>ink art>oil law",
        ),
        ("a.csv", "level,name / 1,a / 2,b / 3,c / 2,d / 1,e", "a>b>c a>d e"),
        (
            "a.tsv",
            (
                "q1\td__Bacteria;p__Alpha;g__Redia;s__una /"
                " q2\td__Bacteria;p__Beta;g__;s__"
            ),
            "d__Bacteria>p__Alpha>g__Redia>s__una d__Bacteria>p__Beta",
        ),
        (
            "a.csv",
            "id,category,object / 0,kitchen,cup / 1,kitchen,fork / 2,office,pen",
            "kitchen>cup kitchen>fork office>pen",
        ),
        (
            "a.csv",
            "region,country / Africa,NA / Africa,ZA / Europe,NO",
            "Africa>NA Africa>ZA Europe>NO",
        ),
        (
            "a.csv",
            "family,species / Felidae,lion / ,lynx / Canidae,wolf / ,fox",
            "Felidae>lion Felidae>lynx Canidae>wolf Canidae>fox",
        ),
        (
            "a.csv",
            "high,low / B,B / B,Bm / B,Bn / T,T / T,Th",
            "B>B B>Bm B>Bn T>T T>Th",
        ),
        (
            "a.txt",
            "n00015388 > n02084071 / n00015388 > n02121620",
            "n00015388>n02084071 n00015388>n02121620",
        ),
        ("a.txt", "/a/alley 0 / /a/attic 1 / /b/bar 2", "/a/alley /a/attic /b/bar"),
        (
            "a.json",
            '{"meta": ["hello", "bye"], "banking": {"cards": ["lost"]}}',
            "meta>hello meta>bye banking>cards>lost",
        ),
        (
            "a.yaml",
            "post: /   text: [essay] /   comment: reply /   photo: / ad:",
            "post>text>essay post>comment>reply post>photo ad",
        ),
        (
            "a.opml",
            (
                '<opml><head><title>T</title></head><body><outline text="a"><outline'
                ' text="b"/><outline text="c"/></outline></body></opml>'
            ),
            "a>b a>c",
        ),
        (
            "a.xml",
            (
                '<View><Text name="t" value="$t"/><Taxonomy name="x" toName="t"><Choice'
                ' value="a"><Choice value="b"/></Choice><Choice'
                ' value="c"/></Taxonomy></View>'
            ),
            "a>b c",
        ),
        (
            "a.xml",
            (
                '<phyloxml xmlns="http://www.phyloxml.org"><phylogeny'
                ' rooted="true"><name>t</name><clade><clade'
                ' branch_length="1"><clade><name>A</name></clade><clade><name>B</name>'
                "</clade></clade><clade><name>C</name></clade></clade></phylogeny></phyloxml>"
            ),
            "#0>#1>A #0>#1>B #0>C",
        ),
        ("a.xml", "<all><pet><cat/><dog/></pet><oak/></all>", "pet>cat pet>dog oak"),
    ],
)
def test_files_that_resemble_another_shape(tmp_path, name, text, expected):
    assert paths(read_saved(tmp_path, name, lines(text))) == expected.split()


@pytest.mark.parametrize(
    "header",
    [
        "subject,topic,subtopic",
        "grandparent,parent,child",
        "parent_category,category,subcategory",
        "genre,author,title",
    ],
)
def test_no_heading_loses_a_level(tmp_path, header):
    rows = ["art,oil,fresco", "art,oil,canvas", "art,ink,pen", "law,tax,toll"]
    ontology = read_saved(tmp_path, "a.csv", "\n".join([header, *rows]))
    assert paths(ontology) == [row.replace(",", ">") for row in rows]


def test_names_of_two_words_are_a_flat_list(tmp_path):
    names = ["orange juice", "blood orange", "apple pie"]
    assert paths(read_saved(tmp_path, "a.txt", "\n".join(names))) == names


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        (
            (
                "family,species / Felidae,lion / ,blank / ,vehicle / Canidae,wolf /"
                " Ursidae,bear"
            ),
            ["Felidae>blank", "blank"],
        ),
        ("cls,bin / beagle,dog / poodle,dog / carp,fish", ["dog>poodle", "dog>beagle"]),
        (
            "name,colour,shape / a,red,flat / b,blue,tall / c,red,tall / d,blue,flat",
            ["blue>b", "tall>b"],
        ),
    ],
)
def test_each_reading_is_offered_with_an_option_that_gives_it(tmp_path, text, readings):
    assert [found[1] for found in offered(tmp_path, "a.csv", lines(text))] == readings


@pytest.mark.parametrize(
    "text",
    ["digraph g { a -> b; }", "@RELATION x\n@ATTRIBUTE class hierarchical a,a/b"],
)
def test_unknown_syntax_is_refused(tmp_path, text):
    with pytest.raises(HiergenError, match="does not read"):
        read_saved(tmp_path, "a.txt", text)
    assert paths(read_saved(tmp_path, "a.txt", text, format="list")) == text.split("\n")


def test_merged_cells_are_filled_down(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ("family", "species"),
        ("cat", "lion"),
        (None, "lynx"),
        ("dog", "wolf"),
    ]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(saved := io.BytesIO())
    ontology = read_saved(tmp_path, "a.xlsx", saved.getvalue())
    assert paths(ontology) == ["cat>lion", "cat>lynx", "dog>wolf"]


def test_a_class_called_total_is_kept(tmp_path):
    (path := tmp_path / "a.csv").write_text("label,id\nnet,4\ntax,5\ntotal,9\n")
    assert read_list(path) == ["net", "tax", "total"]
    assert read_label_map(path)["total"] == "9"


def test_one_subtree_under_two_parents(tmp_path):
    dogs = {"dog": ["pug", "collie"]}
    ontology = read_saved(tmp_path, "a.json", json.dumps({"pet": dogs, "canine": dogs}))
    assert class_ids(ontology) == ["pug", "collie"]
    assert ontology.parents["dog"] == ("pet", "canine")


def test_every_column_and_row_is_accounted_for(tmp_path, hiergen):
    (tmp_path / "a.csv").write_text(
        "Our list\n\ncode,title,title_fr,definition,dose,synonyms,obsolete\n"
        "A,Gut,Intestin,All"
        " that digests,,belly|bowel,\nA1,Mouth,Bouche,Where it"
        " starts,0.5,,\nA2,Liver,Foie,,0.5,,\nA3,Old,Vieux,,,,yes\n"
    )
    facts = json.loads(hiergen("show", tmp_path / "a.csv", "--json").out)
    assert facts["columns"] == {
        "code": "code",
        "title": "name",
        "title_fr": "alias",
        "definition": "description",
        "dose": "skipped, measures",
        "synonyms": "alias",
        "obsolete": "skipped",
    }
    assert facts["skipped"] == [
        "line 1, a title",
        "1 row of synonyms or obsolete terms",
    ]
    ontology = read_saved(
        tmp_path, "b.csv", (tmp_path / "a.csv").read_text(), language="fr"
    )
    assert ontology.names["A1"] == "Bouche"
    assert set(ontology.aliases["A"]) == {"Gut", "belly", "bowel"}
    assert ontology.descriptions == {"A": "All that digests", "A1": "Where it starts"}


def zipped(**files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name.replace("_", "."), text)
    return packed.getvalue()


TERMS = "taxonID parentNameUsageID acceptedNameUsageID scientificName taxonomicStatus"
TAXA = (
    "1\t\t\tParus Linnaeus, 1758\taccepted\n"
    "2\t1\t\tParus major Linnaeus, 1758\taccepted\n"
    "3\t1\t\tParus minor (Temminck, 1848)\tvalid\n"
    "4\t1\t2|3\tParus vetus de Vis\tproParteSynonym\n"
    "5\t1\t\tParus falsus\tinvalid\n"
    "6\t1\t\tParus dubius\tunaccepted\n"
)
FIELDS = "".join(
    f'<field index="{at}" term="http://rs.tdwg.org/dwc/terms/{term}"/>'
    for at, term in enumerate(TERMS.split())
)
META = (
    '<archive xmlns="http://rs.tdwg.org/dwc/text/"><core'
    ' fieldsTerminatedBy="\\t"><files><location>taxa.txt</location></files><id'
    f' index="0"/>{FIELDS}</core></archive>'
)


@pytest.mark.parametrize(
    "archive",
    [
        zipped(
            meta_xml=META,
            taxa_txt=TAXA,
            vernacular_txt="2\tgreat tit\n",
            eml_xml="<a/>",
        ),
        zipped(taxa_txt=TERMS.replace(" ", "\t") + "\n" + TAXA, README_md="Ours."),
    ],
    ids=["described", "one table"],
)
def test_a_darwin_core_archive(tmp_path, archive):
    ontology = read_saved(tmp_path, "a.zip", archive)
    assert class_ids(ontology) == ["2", "3"]
    matches = Matcher.of_ontology(ontology).match(
        ["Parus major", "Parus minor", "Parus", "4"]
    )
    assert matches.nodes == {"Parus major": "2", "Parus minor": "3", "Parus": "1"}
    assert matches.leftovers == {"4": ["2", "3"]}


def test_two_tables_in_an_archive(tmp_path):
    old = "group,name\na,x\na,y\n"
    archive = zipped(old_csv=old, new_csv=old + "b,z\n")
    assert list(map(len, offered(tmp_path, "a.zip", archive))) == [2, 3]


def test_another_code_page_is_read_when_it_is_named(tmp_path):
    data = "group,name\nПтицы,Ворона\nПтицы,Сова\n".encode("cp1251")
    assert (
        paths(read_saved(tmp_path, "a.csv", data, encoding="cp1251"))[1] == "Птицы>Сова"
    )
    with pytest.raises(HiergenError, match="`encoding` does not fit"):
        read_saved(tmp_path, "a.csv", data, encoding="utf-8")


@pytest.mark.parametrize(
    ("first", "second"),
    [("-lion", "lion"), ("CD16- NK", "CD16+ NK"), ("CD16- NK", "CD16 NK")],
)
def test_a_sign_is_part_of_a_name(tmp_path, first, second):
    for known, other in ((first, second), (second, first)):
        ontology = read_saved(tmp_path, "a.csv", f"group,name\nall,{known}\nall,oak\n")
        matches = Matcher.of_ontology(ontology).match(
            [other, known.upper().replace(" ", "_")]
        )
        assert list(matches.leftovers) == [other]


@pytest.mark.parametrize("mark", ["/", "."])
def test_numbered_paths_are_not_padded_codes(tmp_path, mark):
    rows = [f"g{a}/h{a}{b}/c{a}{b}{c}" for a in "012" for b in "012" for c in "012"]
    (tmp_path / "tree.txt").write_text("\n".join(rows).replace("/", mark))
    tree = plan_source(tmp_path / "tree.txt").tree
    assert tree.class_count == 27
    assert [tree.names[node] for node in tree.chain(0)] == ["g0", "h00", "c000"]
