//! Secrets, and texts that callers hand back: workers' tokens and cursors.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use weir_core::config::Config;

/// 128 bits cannot be guessed, and keep a token short.
const SIGNATURE_BYTES: usize = 16;

/// Random bytes from the operating system, in hexadecimal.
pub(crate) fn random_text(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the operating system has randomness");
    hex::encode(random)
}

/// Signs texts for one purpose, so that none passes for another.
pub(crate) struct Seal(Hmac<Sha256>);

impl Seal {
    pub fn new(config: &Config, purpose: &str) -> Self {
        let mac = Hmac::new_from_slice(config.deployment().signing_key.as_bytes())
            .expect("HMAC takes any key");
        Self(Mac::chain_update(mac, format!("{} {purpose}", purpose.len())))
    }

    pub fn sign(&self, text: &str) -> String {
        let signature = self.0.clone().chain_update(text).finalize().into_bytes();
        format!("{text}.{}", URL_SAFE_NO_PAD.encode(&signature[..SIGNATURE_BYTES]))
    }

    /// The text that was signed, if it was this seal that signed it.
    pub fn open<'a>(&self, signed: &'a str) -> Option<&'a str> {
        let (text, signature) = signed.rsplit_once('.')?;
        let signature = URL_SAFE_NO_PAD
            .decode(signature)
            .ok()
            .filter(|bytes| bytes.len() == SIGNATURE_BYTES)?;
        self.0.clone().chain_update(text).verify_truncated_left(&signature).ok().map(|()| text)
    }

    /// A cursor for `position`, safe in a URL as it is.
    pub fn cursor(&self, position: &impl serde::Serialize) -> String {
        self.sign(&URL_SAFE_NO_PAD.encode(weir_core::json::Json::of(position).text()))
    }

    pub fn position<T: serde::de::DeserializeOwned>(
        &self,
        cursor: Option<&str>,
    ) -> Result<Option<T>, weir_core::Refusal> {
        let read =
            |cursor| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(self.open(cursor)?).ok()?).ok();
        let refusal = || {
            weir_core::Refusal::invalid(
                "cursor",
                "is not one that this same request gave as `next`",
            )
        };
        cursor.map(|cursor| read(cursor).ok_or_else(refusal)).transpose()
    }
}
