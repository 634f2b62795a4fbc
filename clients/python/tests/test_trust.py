import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from aioquic.asyncio.server import QuicServer
from aioquic.quic.configuration import QuicConfiguration
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from deployment import Deployment, deploy, eventually

from throng_client import Client, Closed, Gateway, LinkError, Settings, Status, Unauthorized, Untrusted, location_report


@dataclass
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate
    file: Path


def certify(file: Path, authority: Identity | None = None) -> Identity:
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={file.stem}")
    issuer, now, day = authority.certificate.subject if authority else name, datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(issuer, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=authority is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(authority.key if authority else key, SHA256())
    )
    file.write_bytes(certificate.public_bytes(Encoding.PEM))
    file.with_suffix(".key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return Identity(key, certificate, file)


@pytest.fixture(scope="module")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Identity:
    return certify(tmp_path_factory.mktemp("tls") / "authority.pem")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory: pytest.TempPathFactory, authority: Identity) -> Iterator[Deployment]:
    file = certify(authority.file.with_name("gateway.pem"), authority).file
    tls = {"THRONG_LINK_CERTIFICATE": str(file), "THRONG_LINK_KEY": str(file.with_suffix(".key"))}
    with deploy(tmp_path_factory.mktemp("guarded"), 1, THRONG_LINK_AUTH="tokens", **tls) as deployment:
        yield deployment


async def test_a_wrong_fingerprint_is_refused(shared: Deployment) -> None:
    async with Client("wary", [Gateway(shared.gateways[0].address, "0" * 64)], settings=Settings(linger=0.1)) as client:
        verdict = await client.send(location_report(1, 2))
        with pytest.raises(Untrusted, match=str(shared.gateways[0].fingerprint)):
            await client.connected()
    with pytest.raises(Closed):
        await verdict


@pytest.mark.parametrize("case", ["genuine", "other certificate", "other key", "other host"])
async def test_only_the_trusted_gateway_sees_the_token(tmp_path: Path, case: str) -> None:
    pinned, other = certify(tmp_path / "pinned.pem"), certify(tmp_path / "other.pem")
    configuration = QuicConfiguration(
        is_client=False,
        alpn_protocols=["throng/1"],
        certificate=(other if case == "other certificate" else pinned).certificate,
        private_key=(other if case in ("other certificate", "other key") else pinned).key,
    )
    host = "127.0.0.2" if case == "other host" else "127.0.0.1"
    streams: list[asyncio.StreamReader] = []
    transport, server = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: QuicServer(configuration=configuration, stream_handler=lambda reader, _: streams.append(reader)),
        local_addr=(host, 0),
    )
    address = f"{host}:{transport.get_extra_info('sockname')[1]}"
    if case == "other host":
        client = Client("wary", [Gateway(address)], token="secret", authority=pinned.file)
    else:
        client = Client("wary", [Gateway(address, pinned.certificate.fingerprint(SHA256()).hex())], token="secret")
    async with client:
        if case == "genuine":
            await eventually(lambda: streams)
            await streams[0].readuntil(b"secret")
        else:
            with pytest.raises(LinkError):
                await client.connected()
            await asyncio.sleep(0.1)
            assert not streams
    server.close()


async def test_an_authority_vouches_only_for_its_own(guarded: Deployment, authority: Identity, tmp_path: Path) -> None:
    token, gateway = await guarded.token("signed"), Gateway(guarded.gateways[0].address)
    async with Client("signed", [gateway], token=token, authority=authority.file) as client:
        assert await client.connected() == gateway
    async with Client("signed", [gateway], token=token, authority=certify(tmp_path / "other.pem").file) as client:
        with pytest.raises(Untrusted):
            await client.connected()


async def test_a_token_admits_its_holder_until_it_is_revoked(guarded: Deployment) -> None:
    async with Client("holder", guarded.gateways, token=await guarded.token("holder", "--group", "crew")) as client:
        assert (await client.listen(groups=["crew", "staff"])).groups == ("crew",)
        assert (await (await client.send(location_report(1, 2)))).status is Status.ON_TIME
        assert (await (await client.send(location_report(1, 2, id="other")))).status is Status.REFUSED
        await guarded.run("token", "revoke", "--holder", "holder")
        await eventually(lambda: not client.gateway)
        with pytest.raises(Unauthorized):
            await client.connected()


async def test_a_missing_wrong_or_borrowed_token_is_refused(guarded: Deployment) -> None:
    own = await guarded.token("guest")
    altered = own[:-5] + ("1" if own[-5] == "0" else "0") + own[-4:]
    for token in (None, "nonsense", altered, await guarded.token("owner")):
        async with Client("guest", guarded.gateways, token=token) as client:
            with pytest.raises(Unauthorized, match="token"):
                await client.connected()
