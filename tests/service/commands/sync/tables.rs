//! The source `csv:`.

use std::fs;

use serde_json::json;

use super::Desk;
use crate::TSDB;
use crate::support::{names, run};

const INVENTORY: &str = "Name,Status,Site,Rack,IP Address,ID\n\
    db-1,Active,ams,r1,192.0.2.1/24,17\ndb-2,Active,fra,,2001:db8::2/64,18\n";

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saves_it() {
    let desk = Desk::new();
    desk.save("c", "id,weight,zone\na,1.5,\"x, y\"\n010,,z\nc,2,w\n")
        .sync("--consumers csv:c")
        .ok();
    assert_eq!(desk.members("consumers")["a"], json!({"weight": 1.5, "zone": "x, y"}));
    let tabs = "\u{feff}Zone\tID\tWeight\r\nx, y\ta\t1.5\r\nz\t010\r\nw\tc\t2\r\n";
    for saved in [
        b"sep=;\r\nRelays;;\r\n;;\r\nId; Weight ;Zone;Owner\r\na;1,5;x, y;me\r\n;;\r\n010;;z;\r\nc;2,0;w;;\r\n".to_vec(),
        tabs.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        desk.save("c", saved);
        let input = fs::File::open(desk.folder.path().join("c")).unwrap();
        run(desk.command("--consumers csv:- --detailed-exitcode").stdin(input)).ok();
    }
}

#[test]
fn the_user_names_the_columns_of_an_inventory() {
    let desk = Desk::new();
    let named = "--fanout 1 --consumers csv:c?id=Name&address=IP~Address&zone=site&label=Rack";
    let ran = desk.save("c", INVENTORY).sync(named).exits(0);
    assert_eq!(ran.stderr.matches("not used: `Status`, `ID`\n").count(), 1, "{}", ran.stderr);
    let first = json!({"address": "192.0.2.1", "zone": "ams", "labels": {"Rack": "r1"}});
    let second = json!({"address": "2001:db8::2", "zone": "fra"});
    assert_eq!(desk.members("consumers"), json!({"db-1": first, "db-2": second}));

    // The table has a say only about the labels that were named.
    desk.server.patch(TSDB, json!({"consumers": {"db-1": {"labels": {"owner": "ops"}}}})).ok();
    desk.save("c", INVENTORY.replace("r1", "")).sync(&format!("{named}&label=state=Status")).ok();
    assert_eq!(
        desk.members("consumers")["db-1"]["labels"],
        json!({"owner": "ops", "state": "Active"})
    );

    desk.save("what?", "id,name\ndb-1,x\ndb-2,y").sync("--consumers csv:what??id=id").ok();
    for (options, cause) in
        [("zone=", "is empty"), ("id=a&id=b", "given twice"), ("adress=x", "one of: id, address")]
    {
        desk.sync(&format!("--consumers csv:c?{options}")).exits(2).says(cause);
    }
}

#[test]
fn a_doubtful_column_or_a_failed_formula_changes_nothing() {
    let desk = Desk::new();
    for (content, options, cause) in [
        (INVENTORY, "", "among `Name`, `Status`, `Site`, `Rack`, `IP Address`, `ID`"),
        (INVENTORY, "?zone=Site", "`?zone=Site&id=Name&address=IP Address`"),
        (INVENTORY, "?id=Name&zone=Place", "no column `Place`; its columns are `Name`"),
        (
            "id,IP Address,Availability Zone\na,,",
            "",
            "`?address=IP Address&zone=Availability Zone`",
        ),
        ("Bezeichnung;ID\ndb-1;17\ndb-2;18", "", "`?id=Bezeichnung`"),
        ("id,mgmt\na,192.0.2.1/24", "", "`?address=mgmt`"),
        ("Hosts\nHostname;PrivateIpAddress\na;", "", "`?id=Hostname&address=PrivateIpAddress`"),
        ("db-1,a\nid,zone\nrelay,b", "", "line 1: this is like a row, but stands above"),
        ("id,note,zone\ndb-1,\",a\ndb-2,\",b", "", "line 2: a quoted cell runs on"),
        ("id,zone,note,owner\na,x,\"\nb,y,\"", "", "line 2: a quoted cell runs on"),
        ("id,zone\n# say,\"hello\na,x\n# end\"\nb,y", "", "line 2: a quoted cell runs on"),
        ("id;weight\r\n\r\na;1\r\n\r\nGesamtergebnis;1\r\n", "", "line 5: `Gesamtergebnis` seems"),
        ("id,weight\ra,1\rb,x", "", "line 3: the weight"),
        ("zone,id\nx,a\n#y,b", "", "line 3: `#y` may be a zone"),
        ("id,Стойка\na,1", "?label=Стойка", "write label=NAME=Стойка"),
        ("id\na[1:9999999]", "", "line 2: the ranges name over"),
    ] {
        desk.save("c", content).sync(&format!("--consumers csv:c{options}")).exits(1).says(cause);
    }
    for error in ["#N/A", "#REF!", "#DIV/0!", "#NV", "#Н/Д", "#¡VALOR!", "Err:502", "Fehler:522"]
    {
        for row in ["@,,,,", "b,@,,,", "b,,@,,", "b,,,@,", "b,,,,@"] {
            let table = format!("id,address,weight,zone,rack\na,,,,\n{}", row.replace('@', error));
            let ran = desk.save("c", table).sync("--fanout 1 --consumers csv:c?label=rack");
            ran.exits(1).says("line 3").says("a failed formula");
        }
    }
    desk.server.get(TSDB).problem(404, "pool_not_found");
}

#[test]
fn no_row_is_dropped_in_silence() {
    let desk = Desk::new();
    let sync = |table: &str| desk.save("c", table).sync("--fanout 1 --consumers csv:c").exits(0);
    sync("ticket,id,zone\n#4711,db-1,a\n# 12,db-2,a\n# spares\n#N/A,db:502,#1")
        .says("is a row: line 2\n")
        .says("a comment: line 3\n");
    assert_eq!(desk.members("consumers"), json!({"db-1": {"zone": "a"}, "db:502": {"zone": "#1"}}));
    sync("Relays\nid,note\ndb-1,\"two lines,\nof text\"\n#db-3,x")
        .says("a title: line 1\n")
        .says("may be rows: line 3\n")
        .says("a comment: line 5\n");
    assert_eq!(names(&desk.members("consumers")), ["db-1"]);
}

#[test]
fn an_id_may_be_a_range_that_a_row_overrides() {
    let desk = Desk::new();
    desk.save("c", "id,zone,weight\ndb-2,,3\ndb-[1:2],a,2\n\"n[1,3]\",b,")
        .sync("--consumers csv:c")
        .ok();
    let [heavy, b] = [json!({"zone": "a", "weight": 3}), json!({"zone": "b"})];
    let expected = json!({"db-1": {"zone": "a", "weight": 2}, "db-2": heavy, "n1": b, "n3": b});
    assert_eq!(desk.members("consumers"), expected);
    desk.save("c", "id,zone\nn[1:4],a\nn[4:5],b")
        .sync("--consumers csv:c")
        .exits(1)
        .says("`n4` is described twice");
}
