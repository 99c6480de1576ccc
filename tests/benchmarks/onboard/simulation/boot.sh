#!/bin/sh
# Makes the one disk that all simulated hosts share, since --check writes nothing, and starts devices.py on it.
#   boot.sh IMAGE yes|no    in namespaces of its own. The second word says whether ufw is on.
set -eu
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root
mkdir -p root/shared root/run/systemd/system root/sys/fs/cgroup
mount --bind shared root/shared
mount -t proc -o ro proc root/proc
for device in null urandom; do mount --bind /dev/$device root/dev/$device; done

echo cpuset cpu io memory pids > root/sys/fs/cgroup/cgroup.controllers
echo nameserver 10.100.0.53 > root/etc/resolv.conf
sed -i "s/^ENABLED=.*/ENABLED=$2/" root/etc/ufw/ufw.conf
# It takes longer to start than all else that a host does.
rm root/usr/bin/firewall-cmd
cat > root/usr/bin/systemctl <<'END'
#!/bin/sh
# No systemd runs here. This answers as it does for a unit that was never installed.
case $1 in
show) printf '%s\n' LoadState=not-found ActiveState=inactive SubState=dead UnitFileState= NeedDaemonReload=no \
    InvocationID= NRestarts=0 ;;
is-active) echo inactive; exit 3 ;;
*) echo "A simulated host does not run systemctl $*" >&2; exit 1 ;;
esac
END
exec chroot root python3 /shared/devices.py
