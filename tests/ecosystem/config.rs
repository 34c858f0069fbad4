use std::time::Duration;

use figment::providers::{Env, Format, Json, Serialized, Toml};
use figment::{Figment, Jail};
use holdoff::{Backoff, Jitter, Policy};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[track_caller]
fn read(text: &str) -> Policy {
    toml::from_str(text).unwrap()
}

#[track_caller]
fn refusal(text: &str) -> String {
    toml::from_str::<Policy>(text).unwrap_err().message().to_owned()
}

#[test]
#[expect(clippy::result_large_err, reason = "figment's error type")]
fn toml_json_and_the_environment_merge_through_a_loader() {
    Jail::expect_with(|jail| {
        jail.create_file("app.toml", "[retry]\ninitial = \"250ms\"\nfactor = 3\nmax_attempts = 2")?;
        jail.create_file(
            "app.json",
            r#"{"retry": {"max": "1m", "jitter": 0.2, "reset_after": null}}"#,
        )?;
        jail.set_env("APP_RETRY__MAX_ATTEMPTS", "UNLIMITED");
        jail.set_env("APP_RETRY__FACTOR", "1.5");
        jail.set_env("APP_RETRY__MAX_ELAPSED", "1m 30s");
        let load = || {
            let sources = Figment::from(Toml::file("app.toml")).merge(Json::file("app.json"));
            sources.merge(Env::prefixed("APP_").split("__")).extract_inner::<Policy>("retry")
        };
        let delays =
            Policy::new(Backoff::exponential(ms(250), 1.5, ms(60_000)), Jitter::Proportional(0.2));
        assert_eq!(load()?, delays.unlimited_attempts().max_elapsed(ms(90_000)));

        jail.set_env("APP_RETRY__MAX_HINT", "30");
        assert!(
            load().unwrap_err().to_string().starts_with("`max_hint` is \"30\", which has no unit")
        );
        Ok(())
    });
}

#[test]
fn missing_keys_take_the_defaults() {
    let backoff = |text| read(text).backoff();
    assert_eq!(read(""), Policy::default());
    assert_eq!(read("max_elapsed = '5m'"), Policy::default().max_elapsed(ms(300_000)));
    assert_eq!(backoff("backoff = 'constant'"), Backoff::Constant(ms(100)));
    assert_eq!(backoff("backoff = 'fibonacci'"), Backoff::fibonacci(ms(100), ms(10_000)));
    assert_eq!(
        backoff("backoff = 'linear'\ninitial = '2s'"),
        Backoff::linear(ms(2000), ms(2000), ms(10_000))
    );
}

#[test]
fn durations_read_as_people_type_them() {
    for (text, millis) in [
        ("100MS", 100),
        ("1M", 60_000),
        ("1.5s", 1500),
        ("1500 ms", 1500),
        ("1m30s", 90_000),
        ("1 minute, 30 Seconds", 90_000),
        (" 2h\u{a0}", 7_200_000),
        ("3d", 259_200_000),
        ("2000µs", 2),
        ("00:01:30", 90_000),
        ("PT0.2S", 200),
        ("P1DT1M", 86_460_000),
        ("0s", 0),
    ] {
        assert_eq!(
            read(&format!("max_hint = '{text}'")),
            Policy::default().max_hint(ms(millis)),
            "{text}"
        );
    }
}

#[test]
fn numbers_and_words_read_as_people_type_them() {
    for two in ["2", "2.0", "'2'", "' 2.0 '"] {
        assert_eq!(
            read(&format!("factor = {two}\nmax_attempts = {two}")),
            Policy::default().max_attempts(2)
        );
    }
    assert_eq!(read("backoff = 'Exponential'\njitter = ' FULL'"), Policy::default());
    assert_eq!(read("jitter = '0.2'").jitter(), Jitter::Proportional(0.2));
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_the_key_and_the_cause() {
    for (text, start) in [
        ("initial = 100", "`initial` is \"100\", which has no unit"),
        ("max = '1.5'", "`max` is \"1.5\", which has no unit"),
        ("max = '1,500ms'", "`max` is \"1,500ms\", which has a comma"),
        ("max = '1 month'", "`max` is \"1 month\", which is in months or years"),
        ("max = '1m30'", "`max` is \"1m30\", which is not a duration"),
        ("max = ''", "`max` is \"\", which is not a duration"),
        (
            "max = '99999999999999999999s'",
            "`max` is \"99999999999999999999s\", which is not a duration",
        ),
        ("max = '-5s'", "`max` is \"-5s\", which is negative"),
        ("max = ['5s']", "invalid type: sequence, expected a string or a number for `max`"),
        ("jitter = [1]", "invalid type: sequence, expected a string or a number for `jitter`"),
        ("jitter = '20%'", "`jitter` is \"20%\", which is not \"none\""),
        ("backoff = 'table'", "`backoff` is \"table\", which is not \"constant\""),
        ("factor = '1,5'", "`factor` is \"1,5\", which is not a number"),
        (
            "max_attempts = -1",
            "`max_attempts` is \"-1\", which is not \"unlimited\" or a whole number",
        ),
        ("max_attempts = 2.5", "`max_attempts` is \"2.5\", which is not"),
        ("max_attempts = 4294967296", "`max_attempts` is \"4294967296\", which is not"),
        ("max_retries = 3", "unknown field `max_retries`, expected one of `backoff`"),
        ("delay = '1s'", "`delay` is not used by the exponential backoff"),
        ("step = '1s'", "`step` is not used by the exponential backoff"),
        (
            "backoff = 'constant'\ninitial = '1s'",
            "`initial` is not used by the constant backoff, whose keys are [\"delay\"]",
        ),
        (
            "backoff = 'linear'\ndelay = '1s'",
            "`delay` is not used by the linear backoff, whose keys are [\"initial\", \"step\", \"max\"]",
        ),
        ("max = '1.5 fortnights'", "`max` is \"1.5 fortnights\", which is not a duration"),
        ("max = 'P1M'", "`max` is \"P1M\", which is in months or years"),
        ("max = 'none'", "`max` is \"none\", which is not a duration"),
        ("max_elapsed = 0", "`max_elapsed` is \"0\", which has no unit; write \"none\" to unset"),
        ("max = { secs = 5 }", "invalid type: map, expected a string or a number for `max`"),
        ("max_attempts = 0", "`max_attempts` is 0, but"),
        ("factor = nan", "`factor` is NaN, but"),
        ("jitter = 20", "`jitter` is 20, but"),
        ("initial = '30s'", "`initial` is 30s, which is above `max` of 10s"),
    ] {
        assert!(refusal(text).starts_with(start), "{text}: {}", refusal(text));
    }
}

#[test]
fn a_duration_that_cannot_be_read_is_refused_with_the_parsers_reason() {
    for (text, reason) in [
        (".01s", "no integer was found"),
        ("1.5d", "fractional days"),
        ("0.5 weeks", "fractional weeks"),
        ("1.5m 2s", "unparsed input \"2s\""),
        ("30s 1m", "largest to smallest"),
    ] {
        let message = refusal(&format!("max = '{text}'"));
        assert!(message.starts_with(&format!("`max` is {text:?}, which is not a duration")));
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_repeated_key_an_unclear_null_and_a_list_are_refused() {
    let refusal = |text| serde_json::from_str::<Policy>(text).unwrap_err().to_string();
    assert!(refusal(r#"{"max": "1s", "max": "2s"}"#).starts_with("duplicate field `max`"));
    assert!(
        refusal(r#"{"max_attempts": null}"#).starts_with("`max_attempts` is null; give it a value")
    );
    assert!(refusal("[]").starts_with("invalid type: sequence, expected a retry policy"));
}

#[test]
fn a_message_cannot_be_made_to_span_lines() {
    for text in [r#"max = "1s\nforged""#, r#""max\nforged" = 1"#] {
        assert!(refusal(text).contains(r"\nforged") && !refusal(text).contains('\n'));
    }
}

fn layered(below: Policy, above: &str) -> Policy {
    Figment::from(Serialized::defaults(below)).merge(Toml::string(above)).extract().unwrap()
}

#[test]
fn a_later_layer_can_choose_another_shape() {
    let backoff = |above| layered(Policy::default(), above).backoff();
    assert_eq!(backoff("backoff = 'fibonacci'"), Backoff::fibonacci(ms(100), ms(10_000)));
    assert_eq!(backoff("backoff = 'linear'"), Backoff::linear(ms(100), ms(100), ms(10_000)));
    assert_eq!(backoff("backoff = 'constant'"), Backoff::Constant(ms(100)));
    assert_eq!(backoff("backoff = 'constant'\ndelay = '2s'"), Backoff::Constant(ms(2000)));
}

#[test]
fn a_later_layer_can_unset_a_limit() {
    let below = Policy::default().max_elapsed(ms(1)).max_hint(ms(1)).reset_after(ms(1));
    let above = "max_elapsed = 'none'\nmax_hint = 'None'\nreset_after = ' NONE '";
    assert_eq!(layered(below, above), Policy::default());
}

#[test]
fn a_shape_that_should_grow_from_zero_starts_at_a_millisecond() {
    let (backoff, max) = (|rest| read(&format!("initial = '0s'\n{rest}")).backoff(), ms(10_000));
    assert_eq!(backoff(""), Backoff::doubling(ms(1), max));
    assert_eq!(backoff("backoff = 'fibonacci'"), Backoff::fibonacci(ms(1), max));
    assert_eq!(backoff("backoff = 'linear'"), Backoff::linear(ms(1), ms(1), max));
    assert_eq!(backoff("backoff = 'linear'\nstep = '1s'"), Backoff::linear(ms(0), ms(1000), max));
    assert_eq!(backoff("max = '0s'"), Backoff::doubling(ms(0), ms(0)));
    assert_eq!(backoff("max = '9us'").base_delay(0), Duration::from_micros(9));
}

#[test]
fn a_huge_value_or_key_gets_a_short_message() {
    use serde_json::json;

    let (huge, long) = ("é".repeat(5_000_000), "é".repeat(500));
    let refusal = |value| serde_json::from_value::<Policy>(value).unwrap_err().to_string();
    assert_eq!(
        refusal(json!({ "max": huge })),
        "`max` is 10000000 bytes long, and the limit is 1024"
    );
    let values = [json!({ "max": long }), json!({ "max": format!("1s{long}") })];
    for value in values.into_iter().chain([json!({ &huge: 1 }), json!(huge)]) {
        let message = refusal(value);
        assert!(message.contains("é…") && message.chars().count() < 300, "{}", message.len());
    }
}

#[test]
fn jitter_can_be_turned_on_and_off_with_a_boolean() {
    for (text, jitter) in
        [("true", Jitter::Full), ("false", Jitter::None), ("'False'", Jitter::None)]
    {
        assert_eq!(toml::from_str::<Policy>(&format!("jitter = {text}")).unwrap().jitter(), jitter);
    }
}
