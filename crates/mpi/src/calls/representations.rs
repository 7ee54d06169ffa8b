//! How data is stored in files.

use std::rc::Rc;

use raddle_datatypes::Datatype;
use raddle_mpi_table::constants::MAX_DATAREP_STRING;
use raddle_mpi_table::datatypes::{Element, PREDEFINED, Predefined};
use raddle_mpi_table::handles::Object;

use super::{Long, Text};
use crate::buffer::Buffer;
use crate::errors::Result;
use crate::rank::Rank;
use crate::types::Type;

pub(crate) enum Representation {
    Native,
    Internal,
    External,
    Own { name: Vec<u8>, on_read: u64, on_write: u64, on_extent: u64, extra: u64 },
}

use Representation::*;

impl Rank {
    pub(super) fn representation(&self, name: Text) -> Result<Rc<Representation>> {
        let name = self.get_text(name, self.limit(MAX_DATAREP_STRING))?;
        let mut known = [Native, Internal, External]
            .map(Rc::new)
            .into_iter()
            .chain(self.objects().representations.clone());
        let found = known.find(|representation| representation.name().eq_ignore_ascii_case(&name));
        found.ok_or_else(|| {
            error!(
                ERR_UNSUPPORTED_DATAREP,
                "there is no representation {:?}",
                String::from_utf8_lossy(&name)
            )
        })
    }

    /// `data` is what the file has, or room for it.
    async fn convert_in_program(
        &self,
        [function, extra]: [u64; 2],
        address: u64,
        count: u64,
        datatype: &Type,
        data: &mut [u8],
    ) -> Result {
        let (copy, handle) =
            (self.scratch(data).await?, self.handle_for_program(Object::Datatype, datatype.handle));
        let elements = datatype.layout.elements_in(count * datatype.layout.size()).unwrap_or(0);
        let code = self.call_back(function, &[address, handle, elements, copy, 0, extra]).await;
        Buffer::run(copy, data.len() as u64).read(self.world.host, self.id, data)?;
        self.free(copy).await;
        ensure!(code == 0, ERR_CONVERSION, "the conversion failed");
        Ok(())
    }
}

impl Representation {
    pub(super) fn name(&self) -> &[u8] {
        match self {
            Native => b"native",
            Internal => b"internal",
            External => b"external32",
            Own { name, .. } => name,
        }
    }

    /// Where a datatype's bytes lie in a file.
    pub(super) async fn layout(&self, rank: &Rank, datatype: &Type) -> Result<Rc<Datatype>> {
        let mut sizes: Vec<(Element, u64)> = Vec::new();
        if matches!(self, External | Own { .. }) {
            datatype.layout.for_each_element(1, &mut |element, _| {
                if !sizes.iter().any(|known| known.0 == element) {
                    sizes.push((element, raddle_datatypes::external_bytes(element).into()));
                }
            });
        }
        if let Own { on_extent, extra, .. } = *self {
            for (element, bytes) in &mut sizes {
                let own = PREDEFINED.iter().filter(|entry| entry.1 == Predefined::Basic(*element));
                let handle = own
                    .map(|entry| entry.0.mpich)
                    .min_by_key(|&handle| handle != datatype.handle)
                    .unwrap_or(datatype.handle);
                let [found] = rank.scratch_words([0]).await?;
                let code = rank
                    .call_back(
                        on_extent,
                        &[rank.handle_for_program(Object::Datatype, handle), found, extra],
                    )
                    .await;
                *bytes = rank.get(Long::new(found))? as u64;
                rank.free(found).await;
                ensure!(code == 0, ERR_CONVERSION, "the function for extents failed");
            }
        }
        match sizes[..] {
            _ if sizes.iter().all(|&(element, bytes)| bytes == u64::from(element.bytes())) => {
                Ok(datatype.layout.clone())
            }
            _ => Ok(Rc::new(datatype.layout.with_sizes(&|element| {
                sizes.iter().find(|known| known.0 == element).map_or(0, |known| known.1)
            })?)),
        }
    }

    /// The result has `bytes`.
    pub(super) async fn encode(
        &self,
        rank: &Rank,
        buffer: &Buffer,
        (address, count, datatype): (u64, i64, &Type),
        bytes: u64,
    ) -> Result<Vec<u8>> {
        let mut data = rank.pack(buffer)?;
        match *self {
            External => return Ok(datatype.layout.to_external(&data)),
            Own { on_write: function @ 1.., extra, .. } => {
                data.resize(bytes as usize, 0);
                rank.convert_in_program(
                    [function, extra],
                    address,
                    count as u64,
                    datatype,
                    &mut data,
                )
                .await?;
            }
            _ => ensure!(
                data.len() as u64 == bytes,
                ERR_CONVERSION,
                "the sizes differ, and there is no conversion"
            ),
        }
        Ok(data)
    }

    /// Returns how many bytes of the buffer it filled.
    pub(super) async fn decode(
        &self,
        rank: &Rank,
        buffer: &Buffer,
        (address, datatype): (u64, &Type),
        mut data: Vec<u8>,
        item_bytes: u64,
    ) -> Result<u64> {
        match *self {
            External => data = datatype.layout.to_native(&data),
            Own { on_read: function @ 1.., extra, .. } => {
                let count = data.len() as u64 / item_bytes.max(1);
                rank.convert_in_program([function, extra], address, count, datatype, &mut data)
                    .await?;
                return Ok(count * datatype.layout.size());
            }
            _ => {}
        }
        rank.unpack(buffer, &data).map(|()| data.len() as u64)
    }
}

pub(crate) fn register_datarep(
    rank: &Rank,
    name: Text,
    on_read: u64,
    on_write: u64,
    on_extent: u64,
    extra: u64,
) -> Result {
    ensure!(
        rank.representation(name).is_err(),
        ERR_DUP_DATAREP,
        "the representation exists already"
    );
    let name = rank.get_text(name, rank.limit(MAX_DATAREP_STRING))?;
    ensure!(
        !name.is_empty() && on_extent != 0,
        ERR_ARG,
        "it needs a name, and a function for extents"
    );
    rank.objects().representations.push(Rc::new(Own { name, on_read, on_write, on_extent, extra }));
    Ok(())
}
