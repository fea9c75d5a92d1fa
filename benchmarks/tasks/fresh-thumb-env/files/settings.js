module.exports = {
  small: Number(process.env.GALLERY_TILE_PX || 160),
  large: Number(process.env.GALLERY_VIEW_PX || 1280),
  quality: Number(process.env.GALLERY_JPEG_LEVEL || 80),
};
