"""Issues a run's TLS certificates, from an authority that is then thrown away."""

import inspect
from collections.abc import Iterable
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from quidpro.wire.credentials import Certificates, certified_name

# Nobody trusts the authority once its run is over. An expiry would only let a wrong clock end a run.
_VALID = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
_ISSUER = "quidpro run"


def issue(members: Iterable[str]) -> dict[str, Certificates]:
    """A certificate for each member. The authority's key is then dropped, so there can be no others."""
    signer = ec.generate_private_key(ec.SECP256R1())

    def sign(name: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> str:
        draft = x509.CertificateBuilder(
            _name(_ISSUER), _name(name), key.public_key(), x509.random_serial_number(), *_VALID
        ).add_extension(x509.BasicConstraints(ca=key is signer, path_length=None), critical=True)
        for extension in extensions:
            draft = draft.add_extension(extension, critical=False)
        return draft.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM).decode()

    # Python's own TLS, which MQTT uses, insists on the key usage and both identifiers.
    flags = inspect.signature(x509.KeyUsage).parameters
    signs_certificates = x509.KeyUsage(**{flag: flag == "key_cert_sign" for flag in flags})
    own_id = x509.SubjectKeyIdentifier.from_public_key(signer.public_key())
    authority = sign(_ISSUER, signer, signs_certificates, own_id)
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own_id)
    both_ends = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    issued = {}
    for member in members:
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([x509.DNSName(certified_name(member))])
        issued[member] = Certificates(
            authority=authority,
            certificate=sign(member, key, names, both_ends, signer_id),
            private_key=key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        )
    return issued


def is_valid(tls: Certificates, member: str) -> bool:
    """Whether the certificate is the member's, comes from the authority, and fits the private key."""
    try:
        certificate = x509.load_pem_x509_certificate(tls.certificate.encode())
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(tls.authority.encode()))
        key = load_pem_private_key(tls.private_key.encode(), password=None)
    except ValueError, TypeError, InvalidSignature:
        return False
    return certificate.subject == _name(member) and certificate.public_key() == key.public_key()


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
