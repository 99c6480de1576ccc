#!/bin/sh
# Creates the login user, as a device's installer would.
set -eu
[ ! -e /opt/lab/installed ] || exit 0

useradd --create-home --shell /bin/bash --password '*' "$LOGIN"
install -d -m 700 -o "$LOGIN" -g "$LOGIN" "/home/$LOGIN/.ssh"
echo "$PUBLIC_KEY" > "/home/$LOGIN/.ssh/authorized_keys"
if [ -n "$SUDO_PASSWORD" ]; then
    echo "$LOGIN:$SUDO_PASSWORD" | chpasswd --crypt-method SHA512
    echo "$LOGIN ALL=(ALL) ALL" > /etc/sudoers.d/lab
else
    echo "$LOGIN ALL=(ALL) NOPASSWD: ALL" > /etc/sudoers.d/lab
fi
chmod 440 /etc/sudoers.d/lab
[ "$KIND" != jetson ] || dpkg --install /opt/lab/images/nvidia-l4t-core.deb
touch /opt/lab/installed
