#!/bin/sh
# Packs what `make install` put under FOLDER/root.
# Usage: deb.sh FOLDER VERSION OUT
set -eu
umask 022
out=$(realpath "$3")/patchstream_$2_$(dpkg --print-architecture).deb
cd "$1"
strip --strip-unneeded root/usr/bin/patchstream root/usr/lib/*/libpatchstream.so.0
strip --strip-debug root/usr/lib/*/libpatchstream.a
gzip -9n root/usr/share/man/man1/patchstream.1

# dpkg-shlibdeps insists on a source package, and cannot see the libraries that are loaded on demand.
mkdir -p debian root/DEBIAN
: >debian/control
depends=$(dpkg-shlibdeps -O root/usr/bin/patchstream root/usr/lib/*/libpatchstream.so.0 2>/dev/null)
cat >root/DEBIAN/control <<END
Package: patchstream
Version: $2
Architecture: $(dpkg --print-architecture)
Maintainer: The patchstream project
Installed-Size: $(du -sk root | cut -f1)
Section: graphics
Priority: optional
Depends: ${depends#shlibs:Depends=}, fonts-dejavu-core, libopenblas0, liblapacke, libvips42, libavdevice$(pkg-config --modversion libavdevice | cut -d. -f1)
Recommends: python3-numpy
Suggests: colmap, python3-opencv, python3-h5py
Description: matches points from frame to frame, and learns to do it better
 Detects keypoints in video, describes them with a small convnet on the CPU, and
 matches and tracks them. It learns from the footage, with no labels.
 .
 This package has the command, the C library with its header, and the Python
 module.
END
# Python leaves its byte code beside the module.
printf '#!/bin/sh\nrm -rf /usr/lib/python3/dist-packages/patchstream/__pycache__\n' >root/DEBIAN/prerm
chmod +x root/DEBIAN/prerm
echo "activate-noawait ldconfig" >root/DEBIAN/triggers
chmod -R u=rwX,go=rX root
dpkg-deb --root-owner-group --build root "$out"
