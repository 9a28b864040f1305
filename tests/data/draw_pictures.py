"""Write one small picture in each form that the decoders must read. Needs `pip install pillow`.

It is 32 by 16 pixels: red, green above blue, white. Files with an EXIF orientation hold it turned.
"""

from pathlib import Path

from PIL import Image


def main():
    folder = Path(__file__).with_name("pictures")
    folder.mkdir(exist_ok=True)
    picture = Image.new("RGB", (32, 16), "white")
    for colour, box in {(255, 0, 0): (0, 0, 16, 8), (0, 255, 0): (16, 0, 32, 8), (0, 0, 255): (0, 8, 16, 16)}.items():
        picture.paste(colour, box)
    sharp = {"quality": 98, "subsampling": 0}
    for name, mode, options in [
        ("plain.jpg", "RGB", sharp),
        ("progressive.jpg", "RGB", sharp | {"progressive": True}),
        ("cmyk.jpg", "CMYK", sharp),
        ("grey.jpg", "L", sharp),
        ("palette.png", "P", {}),
        ("alpha.png", "RGBA", {}),
        ("lossy.webp", "RGB", {"quality": 98}),
        ("plain.bmp", "RGB", {}),
        ("palette.bmp", "P", {}),
    ]:
        picture.convert(mode).save(folder / name, **options)
    picture.convert("L").convert("I").point(lambda level: level * 257).convert("I;16").save(folder / "grey16.png")

    turns = Image.Transpose
    for orientation, turn, extension in [
        (6, turns.ROTATE_90, "jpg"),
        (7, turns.TRANSVERSE, "png"),
        (3, turns.ROTATE_180, "webp"),
    ]:
        exif = Image.Exif()
        exif[0x112] = orientation
        picture.transpose(turn).save(folder / f"turned.{extension}", exif=exif, lossless=True, **sharp)


if __name__ == "__main__":
    main()
