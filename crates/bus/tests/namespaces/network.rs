//! Hosts in network namespaces, on a bridge in a namespace of its own. No route leads out of them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub struct Network {
    name: String,
    hosts: u8,
    /// Holds what the hosts see in place of the machine's resolver files.
    folder: PathBuf,
}

impl Network {
    /// Host `n`, from 1, has the address 10.77.0.`n` on `eth0`.
    pub fn new(hosts: u8) -> Self {
        let name = format!("throng-{:08x}", rand::random::<u32>());
        let network = Self { folder: std::env::temp_dir().join(&name), name, hosts };
        fs::create_dir(&network.folder).unwrap();
        fs::write(network.folder.join("nsswitch.conf"), "hosts: files\n").unwrap();
        network.set_names("");
        for host in SWITCH..=hosts {
            output(Command::new("ip").args(["netns", "add", &network.namespace(host)]));
        }
        network.run(SWITCH, "ip link add switch up type bridge mcast_snooping 0");
        for host in 1..=hosts {
            let namespace = network.namespace(host);
            network
                .run(SWITCH, &format!("ip link add port{host} up master switch type veth peer eth0 netns {namespace}"));
            network
                .run(host, &format!("ip link set lo up; ip addr add 10.77.0.{host}/24 dev eth0; ip link set eth0 up"));
            network.run(
                host,
                "nft 'add table ip faults; add chain ip faults in { type filter hook prerouting priority 0; }'",
            );
        }
        network
    }

    /// As in a cloud, the interfaces still claim to have multicast.
    pub fn without_multicast(hosts: u8) -> Self {
        let network = Self::new(hosts);
        network.drop_on_arrival("ip daddr 224.0.0.0/4");
        network
    }

    /// Has each host drop the packets that match an nftables expression, before it joins fragments.
    pub fn drop_on_arrival(&self, packets: &str) {
        for host in 1..=self.hosts {
            self.run(host, &format!("nft 'add rule ip faults in {packets} counter drop'"));
        }
    }

    pub fn set_link(&self, host: u8, state: &str) {
        self.run(SWITCH, &format!("ip link set port{host} {state}"));
    }

    /// Replaces the hosts' `/etc/hosts`, which is all that they resolve names by.
    pub fn set_names(&self, lines: &str) {
        fs::write(self.folder.join("hosts"), lines).unwrap();
    }

    /// One of the counters of a host's `eth0`, such as `rx_bytes`.
    pub fn statistic(&self, host: u8, name: &str) -> u64 {
        self.run(host, &format!("cat /sys/class/net/eth0/statistics/{name}")).trim().parse().unwrap()
    }

    pub fn run(&self, host: u8, script: &str) -> String {
        output(self.command(host).args(["sh", "-ec", script]))
    }

    /// Runs its further arguments on a host. `ip netns exec` keeps the mounts private.
    pub fn command(&self, host: u8) -> Command {
        let script = r#"for file in hosts nsswitch.conf; do mount --bind "$0/$file" /etc/$file; done; exec "$@""#;
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.namespace(host), "sh", "-ec", script]).arg(&self.folder);
        command.env("RESOLV_MULTI", "on");
        command
    }

    pub fn namespace(&self, host: u8) -> String {
        format!("{}-{host}", self.name)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // Some are missing if the set-up failed.
        for host in SWITCH..=self.hosts {
            let _ = Command::new("ip").args(["netns", "delete", &self.namespace(host)]).status();
        }
        let _ = fs::remove_dir_all(&self.folder);
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().expect("these tests need iproute2 and nftables");
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

const SWITCH: u8 = 0;
