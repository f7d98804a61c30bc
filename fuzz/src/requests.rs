//! What a request carries: a body after the name of its endpoint and a space, or a token, its claims or its key.

use ship_fanout::parsers::{Claims, Jwk, Jws, parse_request};

use crate::target::{Target, texts};

pub const TARGET: Target = Target { name: "requests", check, seeds };

fn seeds() -> Vec<Vec<u8>> {
    texts(&[
        r#"stream {"client":"c","after":"1f-2e","corrections":1,"queries":[{"name":"q","args":{"a":[1]},"include":"i","tag":"t"},{"name":"r","hashes":"0123456789abcdef"}]}"#,
        r#"queries {"stream":"1-9f2c","first":2,"add":[{"name":"q","args":{}}],"drop":[1,0],"corrections":0}"#,
        r#"mutate {"client":"c","first":3,"acknowledged":2,"writes":[{"name":"m","args":{"é":null},"contract":"v1-0a","kind":"accepted","id":"w"}]}"#,
        r#"fetch {"name":"count","args":{"project":"harbor"}}"#,
        r#"presence {"seat":"9f-1a","previous":"9f-19","n":7,"states":[{"query":0,"id":"tab","state":{"x":"1"}}]}"#,
        "token eyJhbGciOiJFUzI1NiIsImtpZCI6ImEifQ.eyJzdWIiOiJhbmEiLCJleHAiOjF9.c2lnbmVk",
        r#"claims {"sub":"ana","exp":1.5e9,"nbf":7,"iss":"us","aud":["app"]}"#,
        r#"key {"kty":"EC","crv":"P-256","kid":"a","use":"sig","key_ops":["verify"],"x":"AAEC","y":"/w=="}"#,
    ])
}

fn check(bytes: &[u8]) -> bool {
    let Some(space) = bytes.iter().position(|byte| *byte == b' ') else { return false };
    let (part, body) = (String::from_utf8_lossy(&bytes[..space]), &bytes[space + 1..]);
    let text = || String::from_utf8_lossy(body);
    let outcome = match &*part {
        "token" => Jws::parse(&text()).map(drop),
        "claims" => Claims::parse(&text()).and_then(|claims| {
            claims.expires();
            claims.check_issuer(Some("us")).and(claims.check_audience(Some("app"), true))
        }),
        "key" => return serde_json::from_slice(body).is_ok_and(|jwk| Jwk::read(&jwk).key.is_ok()),
        "stream" | "queries" | "mutate" | "fetch" | "presence" => parse_request(&part, body),
        _ => return false,
    };
    outcome.inspect_err(|refusal| assert!((400..500).contains(&refusal.code.status()), "{refusal:?}")).is_ok()
}
