"""How each source is obtained: its terms, the credential that follows, and where its files belong."""

from pathlib import Path

from scan2part_core.base.errors import InputError
from scan2part_core.io.access import Access

_TOKEN = "a read token of that account (https://huggingface.co/settings/tokens)"

ACCESS = {
    "scannet": Access(
        "ScanNet v2",
        "sign and mail the Terms of Use linked at https://github.com/ScanNet/ScanNet#scannet-data",
        "SCANNET_URL",
        "the BASE_URL in the download script that you are mailed",
        "scans/ID/ID_vh_clean_2.ply and scans/ID/ID_vh_clean_2.labels.ply of each scan",
    ),
    "scan2cad": Access(
        "Scan2CAD",
        "fill in the Terms of Use form linked in the README of https://github.com/skanti/Scan2CAD",
        "SCAN2CAD_URL",
        "the download link in that README",
        "its zip or full_annotations.json",
    ),
    "shapenet": Access(
        "ShapeNetCore v2",
        "fill in the form at https://huggingface.co/datasets/ShapeNet/ShapeNetCore",
        "HF_TOKEN",
        _TOKEN,
        "the SYNSET.zip files or ShapeNetCore.v2.zip, packed or not,",
    ),
    "partnet": Access(
        "PartNet v0",
        "fill in the form at https://huggingface.co/datasets/ShapeNet/PartNet-archive",
        "HF_TOKEN",
        _TOKEN,
        "data_v0_chunk.zip with its .z01 to .z10, or the unpacked data_v0/,",
    ),
    "s3dis": Access(
        "S3DIS v1.2",
        "fill in the form at "
        "https://docs.google.com/forms/d/e/1FAIpQLScDimvNMCGhy_rmBA2gHfDu3naktRm6A8BPwAWWDv-Uhm6Shw/viewform",
        "S3DIS_URL",
        "the link to Stanford3dDataset_v1.2_Aligned_Version.zip on the page that the form leads to",
        "Stanford3dDataset_v1.2_Aligned_Version.zip, packed or not,",
    ),
}


DOWNLOADS = {
    "scan2cad": ("scan2cad", "fetch_annotations"),
    "scannet": ("scannet", "fetch_scans"),
    "partnet": ("partnet", "fetch_shapes"),
    "shapenet": ("shapenet", "fetch_models"),
    "s3dis": ("s3dis", "fetch_rooms"),
    "scannet-instances": ("scannet", "fetch_benchmark"),
    "partnet-instances": ("partnet", "fetch_benchmark"),
}
"""What can be downloaded, in order: the source whose terms and folder it has, and the function in its `download.py`."""


def how_to_get(source: str, folder: Path, cause: str = "") -> InputError:
    """The one fault of a source that is not there."""
    if not (access := ACCESS.get(source)):
        return InputError(
            folder, cause or "it is missing or empty", f"put its files there, or unset [sources] {source}"
        )
    steps = [
        f"{access.form}, and wait for approval. Then either",
        f"- {access.by_download(source)}; or",
        f"- put {access.files} in that folder, or set [sources] {source} to where they are",
    ]
    return InputError(
        folder, cause or f"it is missing or empty, and should hold {access.title}", "\n         ".join(steps)
    )
