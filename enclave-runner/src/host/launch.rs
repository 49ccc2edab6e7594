use std::fs;
use std::num::NonZero;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use enclave_runner::stream_router::StreamRouter;
use sgx_isa::{Attributes, AttributesFlags, Miscselect, Sigstruct};
use sgxs::loader::Load;
use sgxs::sgxs::PageReader;
use sgxs_loaders::isgx::Device;

use super::arguments::Launch;
use super::signing::{Hasher, PublishedKey};
use super::{entry, simulator};

/// The x87, SSE and AVX registers, which every image uses, and those of AVX-512.
const XFRM: u64 = 0b111;
const XFRM_AVX512: u64 = 0b1110_0000;

/// An enclave thread keeps its worker until it next calls out, so a long request must leave some.
const SPARE_WORKERS: usize = 3;

type Streams = Box<dyn StreamRouter + Send + Sync>;

/// An image, and all that it takes to launch it.
pub struct Loader {
    image: Vec<u8>,
    signature: Option<Sigstruct>,
    attributes: Attributes,
    /// Absent in simulation.
    hardware: Option<Device>,
}

impl Loader {
    pub fn new(launch: &Launch, path: &Path) -> Result<Self> {
        let image = read(path)?;
        if PageReader::new(&mut &image[..]).is_err() {
            let help = "help: enclave-runner/build-enclave.sh prints the path of one";
            return Err(anyhow!("{} is not an .sgxs image\n{help}", path.display()));
        }
        let signature = launch.signature.as_deref().map(read_signature).transpose()?;
        let mut flags = AttributesFlags::MODE64BIT;
        flags.set(AttributesFlags::DEBUG, launch.debug);
        let hardware = if launch.simulate { None } else { Some(open_hardware()?) };
        let xfrm = if launch.avx512 { XFRM | XFRM_AVX512 } else { XFRM };
        Ok(Self { image, signature, attributes: Attributes { flags, xfrm }, hardware })
    }

    /// Loads the image, and runs it to its end.
    pub fn run(mut self, streams: Streams, arguments: &[String]) -> Result<()> {
        let enclave = match self.hardware.take() {
            Some(device) => self.load(device, streams, arguments),
            None => self.load(simulator::Simulator, streams, arguments),
        };
        enclave.context("cannot load the enclave")?.run().context("the enclave failed")
    }

    fn load(
        self,
        processor: impl Load,
        streams: Streams,
        arguments: &[String],
    ) -> Result<enclave_runner::Command> {
        let mut image = enclave_runner_sgx::EnclaveBuilder::new_from_memory(&self.image);
        // Clients accept no others, whatever a signature would allow.
        image.attributes(self.attributes).miscselect(Miscselect::empty());
        match self.signature {
            Some(signature) => drop(image.sigstruct(signature)),
            None => image.with_dummy_signature_signer::<Hasher, _, _, _, _>(PublishedKey::from_der),
        }
        let mut builder = enclave_runner::EnclaveBuilder::new(image);
        builder.args(arguments).num_worker_threads(cores() + SPARE_WORKERS).stream_router(streams);
        builder.build(processor)
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

fn open_hardware() -> Result<Device> {
    let device = Device::new().map_err(|error| {
        let help = "help: it needs a processor with SGX turned on, and access to /dev/sgx_enclave; \
                    --simulate runs anywhere, and protects nothing";
        anyhow!("cannot open the SGX device: {error}\n{help}")
    })?;
    entry::use_kernel()?;
    Ok(device.build())
}

fn read_signature(path: &Path) -> Result<Sigstruct> {
    Sigstruct::try_copy_from(&read(path)?)
        .with_context(|| format!("{} is not a SIGSTRUCT made by sgxs-sign", path.display()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
