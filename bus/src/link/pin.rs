//! Trusting one certificate by its digest, whatever host it names and whoever signed it.

use crate::text::hex_digest;
use crate::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use std::path::Path;
use std::sync::Arc;

/// The pin of the certificate in a PEM file.
pub fn pin_of(path: &Path) -> Result<String> {
    let certificate = CertificateDer::from_pem_file(path)
        .map_err(|cause| Error::storage(format!("cannot read the certificate {}: {cause}", path.display())))?;
    Ok(hex_digest(&certificate))
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the NATS client is built on it")]
pub(super) fn trusting_only(pin: &str) -> ClientConfig {
    let algorithms = crypto::ring::default_provider().signature_verification_algorithms;
    let verifier = Arc::new(Pinned { pin: pin.to_owned(), algorithms });
    ClientConfig::builder().dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()
}

#[derive(Debug)]
struct Pinned {
    pin: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _chain: &[CertificateDer],
        _name: &ServerName,
        _revocation: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match hex_digest(certificate) == self.pin {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(rustls::Error::General("its certificate is not the one that the token pins".into())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
