"""One small hierarchy in every shape and container, and publishers' own layouts."""

import json

import pytest
from reader_shapes import PETS, SHAPES, rows
from reader_views import class_ids, kinds, paths, read_saved

from hiergen.compiler.errors import HiergenError


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_hierarchy(tmp_path, name):
    ontology = read_saved(tmp_path, name, SHAPES[name])
    assert paths(ontology) == PETS
    assert set(ontology.lines) == set(ontology.parents)
    assert set(kinds(ontology)) <= {"other"}


def test_synonyms_of_a_backbone_become_aliases(tmp_path):
    ontology = read_saved(
        tmp_path,
        "Taxon.tsv",
        "taxonID\tparentNameUsageID\tacceptedNameUsageID\tscientificName\t"
        "canonicalName\ttaxonRank\tnamePublishedIn\ttaxonomicStatus\tfamily\tgenus\n"
        '1\t\t\tParidae Vigors\tParidae\tFAMILY\t"Zool. J\taccepted\tParidae\t\n'
        "2\t1\t\tCyanistes Kaup\tCyanistes\tGENUS\t\taccepted\tParidae\tCyanistes\n"
        "3\t2\t\tCyanistes caeruleus (L.)\tCyanistes caeruleus\tSPECIES\t"
        '"Syst" Nat\taccepted\tParidae\tCyanistes\n'
        "4\t2\t3\tParus caeruleus L.\tParus caeruleus\tSPECIES\t\tsynonym\tParidae\t"
        "Cyanistes\n",
    )
    assert paths(ontology) == ["Paridae>Cyanistes>Cyanistes caeruleus"]
    assert {"4", "Parus caeruleus"} < set(ontology.aliases["3"])
    assert ontology.ranks["2"] == "genus"
    assert not ontology.findings


def test_a_bird_list_with_codes_and_a_sort_key(tmp_path):
    ontology = read_saved(
        tmp_path,
        "birds.csv",
        "TAXON_ORDER,CATEGORY,SPECIES_CODE,PRIMARY_COM_NAME,SCI_NAME,ORDER,FAMILY\n"
        "2,species,ostric2,Ostrich,Struthio camelus,Struthioniformes,Struthionidae\n"
        "7,spuh,y00934,ostrich sp.,Struthio sp.,Struthioniformes,Struthionidae\n"
        "9,species,grerhe1,Greater Rhea,Rhea americana,Rheiformes,Rheidae\n",
    )
    assert paths(ontology)[2] == "Rheiformes>Rheidae>Rhea americana"
    assert {"grerhe1", "Greater Rhea"} <= set(ontology.aliases["Rhea americana"])


def test_a_master_list_in_steps(tmp_path):
    ontology = read_saved(
        tmp_path,
        "master.csv",
        "World Bird List\n\nOrder,Family (Scientific),Family (English),Genus,"
        "Species (Scientific),Authority,Species (English)\n"
        "RHEIFORMES,,,,,,\n,Rheidae,Rheas,,,,\n,,,Rhea,,Brisson,\n"
        ",,,,americana,Linnaeus,Greater Rhea\n,,,,pennata,d'Orbigny,Lesser Rhea\n",
    )
    assert paths(ontology)[1] == "RHEIFORMES>Rheidae>Rhea>pennata"
    assert set(ontology.aliases["pennata"]) == {"Rhea pennata", "Lesser Rhea"}


def test_a_lineage_between_an_id_and_a_common_name(tmp_path):
    line = "a1b2c3d4-0001;mammalia;carnivora;felidae;puma;concolor;puma"
    ontology = read_saved(
        tmp_path,
        "labels.txt",
        f"{line}\na1b2c3d4-0002;mammalia;carnivora;felidae;;;cat family\n"
        "a1b2c3d4-0003;aves;;;;;bird\na1b2c3d4-0004;;;;;;blank\n",
    )
    assert paths(ontology) == [
        "mammalia>carnivora>felidae>puma>concolor",
        "aves",
        "blank",
    ]
    assert set(ontology.aliases["concolor"]) == {
        line,
        "a1b2c3d4-0001",
        "puma",
        "puma concolor",
    }
    assert ontology.parents["concolor"] == ("felidae/puma",)
    assert "a1b2c3d4-0004" in ontology.aliases["blank"]


def test_annotation_categories_in_the_order_of_their_ids(tmp_path):
    categories = [
        {"supercategory": "vehicle", "id": 3, "name": "car"},
        {"supercategory": "person", "id": 1, "name": "person", "keypoints": ["nose"]},
        {"supercategory": "vehicle", "id": 2, "name": "bicycle"},
    ]
    document = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": categories}
    ontology = read_saved(tmp_path, "coco.json", json.dumps(document))
    assert class_ids(ontology) == ["person", "bicycle", "car"]
    assert paths(ontology)[0] == "person>person"
    assert not ontology.findings


def test_a_grouping_that_cuts_across_the_ranks_is_no_level(tmp_path):
    text = rows(
        "{0} {1},{2},Animalia,{3},{0},{1}",
        [
            ("Parus", "major", "Birds", "Chordata"),
            ("Canis", "lupus", "Mammals", "Chordata"),
            ("Salpa", "maxima", "Other", "Chordata"),
            ("Hydra", "viridis", "Other", "Cnidaria"),
        ],
        "name,supercategory,kingdom,phylum,genus,specific_epithet\n",
    )
    ontology = read_saved(tmp_path, "taxa.csv", text)
    assert paths(ontology)[0] == "Animalia>Chordata>Parus>Parus major"


def test_names_that_join_a_number_and_a_lineage(tmp_path):
    names = ["00001_Aves_Paridae_Parus_major", "00000_Aves_Picidae_Picus_major"]
    ontology = read_saved(tmp_path, "folders.txt", "\n".join(names))
    assert class_ids(ontology) == ["Picus/major", "Parus/major"]
    assert {names[0], "Parus major"} <= set(ontology.aliases["Parus/major"])
    assert not ontology.findings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ids.txt", "n02123045\nn01440764\n"),
        ("named.txt", "n02123045 tabby, tabby cat\nn01440764 tench, Tinca tinca\n"),
        ("numbered.txt", "n02123045 1 tabby\nn01440764 2 tench\n"),
        ("folders.txt", "n02123045-tabby\nn01440764-tench\n"),
        ("synsets.txt", "tabby.n.01\ntench.n.01\n"),
        ("table.csv", "index,wnid,name\n1,n01440764,tench\n0,n02123045,tabby\n"),
        ("index.json", '{"0": ["n02123045", "tabby"], "1": ["n01440764", "tench"]}'),
    ],
)
def test_wordnet_lists(tmp_path, name, text):
    first, second = paths(read_saved(tmp_path, name, text))
    assert ">domestic cat>" in first
    assert ">fish>" in second


@pytest.mark.parametrize(
    "names",
    [
        ["tench, Tinca tinca", "goldfish", "great white shark, white shark, man-eater"],
        ["Parus major", "Parus minor", "Pica pica"],
        ["001.Laysan_Albatross", "002.Sooty_Albatross"],
        ["Finch (Female/juvenile)", "Finch (Adult male)", "Owl", "Wren"],
    ],
)
def test_a_flat_list_stays_whole_and_says_so(tmp_path, names):
    ontology = read_saved(tmp_path, "classes.txt", "\n".join(names))
    assert class_ids(ontology) == names
    assert "--format" in ontology.findings[0].message


def test_parts_are_followed_only_when_asked_for(tmp_path):
    text = json.dumps(
        {
            "LabelName": "/m/01",
            "Subcategory": [
                {"LabelName": "/m/02", "Subcategory": [{"LabelName": "/m/04"}]},
                {"LabelName": "/m/03", "Part": [{"LabelName": "/m/05"}]},
                {"LabelName": "/m/04"},
            ],
        }
    )
    ontology = read_saved(tmp_path, "boxes.json", text)
    assert ontology.parents["/m/04"] == ("/m/02", "/m/01")
    assert "/m/05" not in ontology.parents
    assert "Part" in ontology.skipped[0]
    with_parts = read_saved(tmp_path, "boxes.json", text, relations=("part",))
    assert with_parts.parents["/m/05"] == ("/m/03",)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.csv",
            "variant,family,maker\n707-320,B707,Boeing\n737-200,B737,Boeing\n"
            "737-300,B737,Boeing\n318-100,A320,Airbus\n",
            "Boeing>B707>707-320",
        ),
        (
            "a.csv",
            "Class Name (str),Class ID (int),Coarse Class Name (str),Coarse ID (int)\n"
            "Golden,0,Apple,0\nGranny,1,Apple,0\nLime,2,Citrus,1\n",
            "Apple>Golden",
        ),
        ("a.csv", "fine,coarse\n0,2\n1,1\n2,2\n3,1\n", "2>0"),
        ("a.csv", "Fruit,Greens\napple,leek\npear,kale\nfig,\n", "Fruit>apple"),
        (
            "a.json",
            '{"pets": [{"name": "cat"}], "items": [{"name": "cup"}]}',
            "pets>cat",
        ),
    ],
)
def test_layouts_that_resemble_another(tmp_path, name, text, expected):
    assert paths(read_saved(tmp_path, name, text))[0] == expected


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na/1.jpg,cat\nb/2.jpg,dog\n",
        "category,indoor,outdoor\nairfield,0,1\nbakery,1,0\nbar,1,0\n",
    ],
)
def test_tables_that_hold_no_hierarchy(tmp_path, text):
    with pytest.raises(HiergenError, match="`columns"):
        read_saved(tmp_path, "a.csv", text)
