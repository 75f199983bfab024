use rand::{RngExt, SeedableRng};

use super::*;
use crate::engine::Random;
use crate::matrix::MatrixBuilder;

fn parse(content: impl AsRef<[u8]>, format: Format, costs: Option<&str>) -> Result<Matrix> {
    let folder = tempfile::tempdir().unwrap();
    let (path, costs_path) = (folder.path().join("suite"), folder.path().join("costs"));
    std::fs::write(&path, content).unwrap();
    costs.iter().for_each(|costs| std::fs::write(&costs_path, costs).unwrap());
    read(&path, format, costs.map(|_| &*costs_path))
}

/// Such as `a=1.5:x,y b=2:`.
fn summary(matrix: &Matrix) -> String {
    let test = |(index, test): (usize, &Test)| {
        let labels: Vec<_> = matrix.covers(index).iter().map(|&id| matrix.label(id).join("/")).collect();
        format!("{}={}:{}", test.name, test.cost, labels.join(","))
    };
    matrix.tests().iter().enumerate().map(test).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(content: impl AsRef<[u8]>, format: Format, costs: Option<&str>, expected: &str) {
    assert_eq!(summary(&parse(content, format, costs).unwrap()), expected);
}

fn written(matrix: &Matrix, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(matrix, format, &mut bytes).unwrap();
    bytes
}

fn awkward_suite() -> Matrix {
    let mut builder = MatrixBuilder::default();
    let keys = [&["main", "<[u8; 4]>::f, \"g\""][..], &["=cmd()"], &["é"]].map(|label| builder.requirement(label));
    builder.test("crate one, two", 0.25, [keys[0], keys[1]], &[]);
    builder.test("-idle", 0.0, [], &[]);
    builder.test("'@last", 1234.5, keys, &["-idle".into()]);
    builder.finish().unwrap()
}

#[test]
fn each_format_reads_back_what_it_holds() {
    let matrix = awkward_suite();
    let whole = summary(&matrix);
    let (costed, bare) = ("1=0.25:1,2 2=0: 3=1234.5:1,2,3", "1=1:1,2 2=1: 3=1:1,2,3");
    for (&format, expected) in Format::value_variants().iter().zip([&whole, &whole, bare, bare, costed, costed]) {
        check(written(&matrix, format), format, None, expected);
        check(written(&Matrix::default(), format), format, None, "");
    }
    assert_eq!(parse(written(&matrix, Format::Json), Format::Json, None).unwrap().sequence().arrange(&[2]), [1, 2]);
    assert!(String::from_utf8(written(&matrix, Format::Pairs)).unwrap().contains(",'=cmd(),"));
}

#[test]
fn pairs_as_people_save_them() {
    let clean = "test,requirement,cost\na,x,1.5\na,y,1.5\nb,,2\n";
    let variants = [
        clean,
        "\u{feff}Test;Requirement;Cost\r\na;x;1,5\r\n;;\r\na;y;1,5\r\nb;;2\r\n",
        "Coverage of the suite\nMade on Monday\n\ntest\trequirement\tcost\na\tx\t1.5\n\na\ty\t\nb\t\t2",
        "Exported,2024\ncost,requirement,test\n\"1,5\",x,a\n1.5, y ,a\n2,,b\n",
        "NameCD  Requirements Time\ra x 1,5\ra   y 1,5\rb \"\" 2\r",
        "who|what|how long\na|x|1.5\na|y|1.5\nb||2\n",
        "a,x,1.5\na,y,1.5\nb,,2\n",
        "test,requirement,cost\na,x,1.5\na,y,1.5\nb,,2\nCount,2\n",
        "test,requirement,cost\na,x,1.5\na,y,1.5\nb,,2\n,Total,5\n",
        "# Coverage\n\n| who | what | how long |\n|:--|---|--:|\n| a | x | 1.5 |\n| a | y | 1.5 |\n| b | | 2 |\n",
        " test | requirement | cost\n------+------+-----\n a | x | 1.5\n a | y | 1.5\n b | | 2\n",
        "```csv\ntest,requirement,cost\na,x,1.5\na,y,1.5\nb,,2\n```\n",
        "Coverage, Jan\nname,function,time\na,x,1.5\na,y,1.5\nb,,2\n",
        "test,requirement,ms\na,x,1.5\na,y,1.5\nb,,2\nTotal,,5\n",
    ];
    variants.iter().for_each(|text| check(text, Format::Pairs, None, "a=1.5:x,y b=2:"));
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    check(utf16, Format::Pairs, None, "a=1.5:x,y b=2:");
}

#[test]
fn costs_fix_the_tests_and_their_order() {
    for costs in ["b,2\nc,0\na,1.5\n", "Times\nName Time\nb 2\nc 0\na 1,5\n", "seconds;test\n2;b\n0;c\n1,500;a\n"] {
        check("test,requirement\na,x\nb,y\n", Format::Pairs, Some(costs), "b=2:y c=0: a=1.5:x");
    }
    check("1 0 1\n1 1 9\n5 5\n", Format::Dense, Some("7 3\n4 1,234.5\n"), "7=3:1,2 4=1234.5:2");
}

#[test]
fn totals_are_passed_over_and_tests_of_their_names_are_not() {
    let pairs = "test,requirement\na,x\nb,y\n";
    for total in ["Grand Total;3,6", "Summe;3,6", "Total:;3,5", ";3,6"] {
        check(pairs, Format::Pairs, Some(&format!("a;1,3\nb;2,3\n{total}\n")), "a=1.3:x b=2.3:y");
    }
    check(format!("{pairs}Total,z\n"), Format::Pairs, Some("a,1\nb,2\nTotal,3\n"), "a=1:x b=2:y Total=3:z");
    check(pairs, Format::Pairs, Some("a,1\nb,2\nsum,4\n"), "a=1:x b=2:y sum=4:");
    check("test,requirement,cost\na,x,1\nb,y,2\nTotal,z,3\n", Format::Pairs, None, "a=1:x b=2:y Total=3:z");
    let twice = parse(pairs, Format::Pairs, Some("a,1\nb,2\nTotal,3\nTotal,3\n")).unwrap();
    check(written(&twice, Format::Pairs), Format::Pairs, None, "a=1:x b=2:y Total=3:");
}

#[test]
fn numbers_of_every_length_are_read() {
    let ids: Vec<_> =
        (1..=19).flat_map(|length| ["1234567890123456789", "9876543210987654321"].map(|id| &id[..length])).collect();
    check(
        format!("{0}\n\n{0} \n", ids.join(" ")),
        Format::Lists,
        None,
        &format!("1=1:{0} 2=1: 3=1:{0}", ids.join(",")),
    );
    check("4000000000 1\n3 3 4000000000 7 7\n", Format::Rail, None, "1=3:7,4000000000");
}

#[test]
fn bad_files_are_refused_by_line() {
    let pairs = "test,requirement\na,x\n";
    let cases = [
        (Format::Pairs, "test,requirement,cost\n\na,x,NaN\n", None, "suite:3: `NaN` is not a finite number"),
        (Format::Pairs, "test,requirement,cost\na,x,-1\n", None, "suite:2: `-1` cannot be a cost"),
        (Format::Pairs, "test,requirement,cost\na,x,1\na,y,2\n", None, "suite:3: test `a` costs 2 here and 1 above"),
        (Format::Pairs, "test,requirement,cost\na,x,1\nb,y\n", None, "suite:3: test `b` has no cost"),
        (Format::Pairs, "test,requirement,cost\na,x,1,5\n", None, "suite:2: this row has too many cells"),
        (Format::Pairs, "test\trequirement\tcost\na\tx\t1,234\n", None, "suite:2: `1,234` could be 1234 or 1.234"),
        (Format::Pairs, "test,requirement\na,\"x\nb,y\n", None, "suite:2: a quote is opened and never closed"),
        (Format::Pairs, "test,cost\na,1\n", None, "suite:1: expected the header"),
        (Format::Pairs, "test,requirement,hits\na,x,3\n", None, "suite:1: the column `hits` is not a cost"),
        (Format::Pairs, "test,function,line\na,x,3\n", None, "suite:1: the column `line` is not a cost"),
        (Format::Pairs, "test,requirement,hits,cost\na,x,0,2\n", None, "suite:2: `hits` is 0"),
        (Format::Pairs, "test,r1,r2\na,1,0\nb,0,1\n", None, "suite:1: this is a table of 0s and 1s"),
        (Format::Pairs, "a\0b", None, "suite:1: this is not UTF-8 text"),
        (Format::Pairs, pairs, Some("b,1\n"), "costs: test `a` has no cost"),
        (Format::Pairs, pairs, Some("a,NaN\n"), "costs:1: `NaN` is not"),
        (Format::Pairs, pairs, Some("a,1\na,2\n"), "costs:2: `a` has cost 2 here and 1 above"),
        (Format::Pairs, pairs, Some("a,1\nb,2\nTotal,9\n"), "costs:3: `Total` may sum up"),
        (Format::Pairs, pairs, Some("a,1\nb,2\ntotal,3\n"), "costs:3: `total` may sum up"),
        (Format::Pairs, pairs, Some("a,1\nb,2\nc,3\nd,4\ne,5\nYhteensä,15\n"), "costs:6: `Yhteensä` may sum up"),
        (Format::Pairs, "test,requirement\na,1\nb,2\nTotal,2\n", None, "suite:4: `Total` may sum up"),
        (Format::Pairs, "test,requirement\na,x\na Count,1\nb,y\nb Count,1\n", None, "suite:5: `b Count` may sum up"),
        (Format::Pairs, "Coverage, 2024\nname,unit\na,x\n", None, "suite:2: this may be a header"),
        (Format::Pairs, "Coverage, Jan\nwer,was\na,r1\nb,r2\n", None, "suite:2: this may be a header"),
        (Format::Lists, "1 2\n3 x\n", None, "suite:2: expected a requirement's id"),
        (Format::Dense, "1 0 1\n1 2 3\n2 2 4\n", None, "suite:2: column 2 holds `2`"),
        (Format::Dense, "1 0 1\n1 0\n2 0 2\n", None, "suite:2: this row has 2 cells"),
        (Format::Dense, "1 0 1\n1 0\n", Some("a,1\n"), "2 columns come before the sums, but --costs lists 1"),
        (Format::Rail, "4000000000 4000000000\n1 1 1\n", None, "suite:2: the file ends where a cost should be"),
        (Format::Rail, "2 1\n1 1 3\n", None, "suite:2: a requirement's number is 3"),
        (Format::Rail, "1 1\n1 1 1\n1 1 1\n", None, "suite:3: the file goes on"),
        (Format::Orlib, "1 1\n-2\n1 1\n", None, "suite:2: `-2` cannot be a cost"),
        (Format::Json, r#"{"requirements":[],"tests":[{"name":"a","cost":1,"covers":[0]}]}"#, None, "requirement 0"),
    ];
    for (format, text, costs, expected) in cases {
        let message = parse(text, format, costs).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn damaged_files_give_an_error_or_a_sound_matrix() {
    const PIECES: &[u8] = b"0019 ,;\t\n\"-.e\xff'";
    let mut random = Random::seed_from_u64(1);
    for &format in Format::value_variants().iter().cycle().take(1800) {
        let mut bytes = written(&awkward_suite(), format);
        for _ in 0..random.random_range(1..5) {
            let at = random.random_range(0..=bytes.len());
            let cut = at..bytes.len().min(at + random.random_range(0..4));
            bytes.splice(cut, vec![PIECES[random.random_range(0..PIECES.len())]; random.random_range(0..3)]);
        }
        match parse(&bytes, format, None) {
            Err(error) => assert!(matches!(error, Error::Input { .. }), "{error}"),
            Ok(matrix) => {
                assert!(matrix.tests().iter().all(|test| Test::is_cost(test.cost)));
                assert!(matrix.rows().transposed(matrix.requirement_count()).iter().all(|tests| !tests.is_empty()));
            }
        }
    }
}
